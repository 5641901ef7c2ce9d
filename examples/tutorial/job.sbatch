#!/bin/bash
# Trains clicks.py on two nodes, and puts its profile into the folder that you name:
#
#   sbatch job.sbatch logs/before
#
#SBATCH --job-name=clicks
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --time=00:10:00

# PyTorch's ranks find each other through these. The port differs for jobs that share a node.
MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MASTER_ADDR MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))
# Each rank has one core.
export OMP_NUM_THREADS=1

srun tfprof-agent --logdir "${1:?name a folder for the profile}" python clicks.py
