#!/bin/bash
# Profiles train.py under torchrun, which starts 4 ranks in the one task of each node.
# Activate your Python environment, add your site's --partition and --account, and run:
#
#   sbatch slurm/torchrun.sbatch [arguments for train.py]
#
#SBATCH --job-name=tfprof
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:4
#SBATCH --time=00:30:00
# Ends training two minutes ahead of the time limit, which leaves time to publish and pack.
#SBATCH --signal=TERM@120

# All nodes must see this folder. Other settings come from ./tfprof.yaml.
logdir=logs/$SLURM_JOB_ID
first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)

# tfprof-agent goes in front of torchrun. The port differs for jobs that share a node.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" tfprof-agent --logdir "$logdir" \
    torchrun --nnodes="$SLURM_JOB_NUM_NODES" --nproc-per-node="${RANKS_PER_NODE:-4}" \
    --rdzv-backend=c10d --rdzv-endpoint="$first:$((20000 + SLURM_JOB_ID % 10000))" \
    --rdzv-id="$SLURM_JOB_ID" train.py "$@"
status=$?

# Also after a failure or that signal: the steps that finished are in the profile.
tfprof pack "$logdir" -o "logs-$SLURM_JOB_ID.tar.gz"
exit $status
