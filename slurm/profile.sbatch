#!/bin/bash
# Profiles train.py on two nodes, and packs the result for a laptop.
# Activate your Python environment, put tfprof's bin folder on PATH, and run:
#
#   sbatch slurm/profile.sbatch [arguments for train.py]
#
#SBATCH --job-name=tfprof
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=00:30:00
# Ends training two minutes ahead of the time limit, which leaves time to publish and pack.
#SBATCH --signal=TERM@120

# All nodes must see this folder.
logdir=logs/$SLURM_JOB_ID

srun tfprof-agent --steps 10-20 --logdir "$logdir" python train.py "$@"
status=$?

# Also after a failure or that signal: the steps that finished are in the profile.
tfprof pack "$logdir" -o "logs-$SLURM_JOB_ID.tar.gz"
exit $status
