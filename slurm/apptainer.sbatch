#!/bin/bash
# Profiles train.py in a container that knows nothing of tfprof. Install tfprof's wheel outside
# it, add your site's --partition and --account, and run:
#
#   IMAGE=train.sif sbatch slurm/apptainer.sbatch [arguments for train.py]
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

# The agent stays outside, and its hooks must be at the same path inside. They need the host's
# network and the agent's variables, so leave out --cleanenv, --containall and --net. If the image
# sets PYTHONPATH itself, add: --env PYTHONPATH="$helpers/python:THE_IMAGES_OWN"
helpers=$(dirname "$(readlink -f "$(command -v tfprof-agent)")")/../lib/tfprof
helpers=$(readlink -f "$helpers")

srun tfprof-agent --logdir "$logdir" \
    apptainer exec --nv --bind "$helpers" "${IMAGE:?name an image}" python3 train.py "$@"
status=$?

# Also after a failure or that signal: the steps that finished are in the profile.
tfprof pack "$logdir" -o "logs-$SLURM_JOB_ID.tar.gz"
exit $status
