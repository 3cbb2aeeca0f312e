#!/bin/bash
# A render that outlasts the time limit:  sbatch requeue.sbatch room.obj --spp 1000000 -o room.exr
# Two minutes before the limit it saves a checkpoint and queues itself again.
#SBATCH --job-name=raytrace
#SBATCH --ntasks=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=4
#SBATCH --time=1:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# See render.sbatch for modules and for these two lines.
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK

# A job keeps its id when it is requeued.
report=report-$SLURM_JOB_ID.json
rm -f "$report"
srun raytrace "$@" --checkpoint "job-$SLURM_JOB_ID.ckpt" --report "$report"

# Launchers garble the status of a job that got a signal, so the report decides. A render that
# failed is not queued again, or it would fail for ever.
if grep -qs '"error": "stopped' "$report"; then
    scontrol requeue "$SLURM_JOB_ID"
else
    grep -qs '"complete": true' "$report"
fi
