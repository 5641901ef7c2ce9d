#!/bin/bash
# Profiles train.py with one rank for each of 4 GPUs a node, in a conda environment that has tfprof.
# Add your site's --partition and --account, and run:
#
#   TRAIN_ENV=my-environment sbatch slurm/conda-gpus.sbatch [arguments for train.py]
#
#SBATCH --job-name=tfprof
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --time=00:30:00
# Ends training two minutes ahead of the time limit, which leaves time to publish and pack.
#SBATCH --signal=TERM@120

# Load your site's modules here: conda, CUDA for its libcupti, and an MPI to align the clocks.
eval "$(conda shell.bash hook)"
conda activate "${TRAIN_ENV:?name a conda environment}" || exit

# All nodes must see this folder. Other settings come from ./tfprof.yaml.
logdir=logs/$SLURM_JOB_ID

# Takes seconds, and says what would spoil the profile. The job runs either way.
srun tfprof doctor --logdir "$logdir"

# Each task sees all 4 GPUs, and the script picks one by SLURM_LOCALID.
srun tfprof-agent --logdir "$logdir" python train.py "$@"
status=$?

# Also after a failure or that signal: the steps that finished are in the profile.
tfprof pack "$logdir" -o "logs-$SLURM_JOB_ID.tar.gz"
exit $status
