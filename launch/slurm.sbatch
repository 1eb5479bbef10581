#!/usr/bin/env bash
# Trains under Slurm, one task for each GPU. Before the time limit, and on pre-emption, the run
# saves and goes back into the queue, and it resumes when the job starts again.
#
#   sbatch --nodes 2 --ntasks-per-node 4 --gpus-per-node 4 --cpus-per-task 8 \
#       launch/slurm.sbatch build/cuda/trainer --config run.yaml --work-dir work_dirs/run
#
#SBATCH --job-name=keel
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=USR1@120
set -u

# Slurm sends USR1 before the time limit, and TERM on pre-emption, to the tasks themselves. This
# shell only has to outlast them.
trap : TERM USR1
srun --kill-on-bad-exit=0 ${SLURM_CPUS_PER_TASK:+--cpus-per-task="$SLURM_CPUS_PER_TASK"} \
  "$@" --launcher slurm --resume
status=$?

# 138 and 143 are stops by those signals. A job that was cancelled is no longer running, and one
# that Slurm is requeueing itself is not either.
if ((status == 138 || status == 143)) &&
  [[ $(squeue --noheader --jobs "$SLURM_JOB_ID" --format %T) == RUNNING ]]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
