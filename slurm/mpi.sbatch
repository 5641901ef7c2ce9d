#!/bin/bash
# Profiles a train.py that uses MPI, through mpi4py or Horovod, with one rank for each GPU.
# Activate your Python environment, add your site's --partition and --account, and run:
#
#   sbatch slurm/mpi.sbatch [arguments for train.py]
#
# Untried with Horovod.
#
#SBATCH --job-name=tfprof
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --time=00:30:00
# Ends training two minutes ahead of the time limit, which leaves time to publish and pack.
#SBATCH --signal=TERM@120

# All nodes must see this folder. Other settings come from ./tfprof.yaml.
logdir=logs/$SLURM_JOB_ID

# pmix suits Open MPI, and pmi2 MPICH; `srun --mpi=list` shows what the site has. With neither,
# write `mpirun` for `srun --mpi=...`. It also takes the place of horovodrun.
srun --mpi="${SLURM_MPI_TYPE:-pmix}" tfprof-agent --logdir "$logdir" python train.py "$@"
status=$?

# Also after a failure or that signal: the steps that finished are in the profile.
tfprof pack "$logdir" -o "logs-$SLURM_JOB_ID.tar.gz"
exit $status
