# Start-up, early training and later training: one run each, in a folder for each job.
logdir: $SCRATCH/tfprof/%j
windows:
  - steps: 1-3
  - steps: 10-20
  - steps: 500-520
