#!/bin/bash
# A scaling study on 1, 2 and 4 GPUs:  sbatch scaling.sbatch room.obj --spp 4096
# For more:  sbatch --ntasks=16 scaling.sbatch room.obj --spp 16384
#SBATCH --job-name=raytrace-scaling
#SBATCH --ntasks=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=4
#SBATCH --time=1:00:00

# See render.sbatch for modules and for these two lines.
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK

ranks=$SLURM_NTASKS
for ((count = 1; count < SLURM_NTASKS; count *= 2)); do
    ranks+=,$count
done

# The range of nodes lets a small run leave some of the job's nodes out.
raytrace scale "$@" --ranks "$ranks" --out "scaling-$SLURM_JOB_ID" \
    --launcher "srun --nodes=1-$SLURM_JOB_NUM_NODES --ntasks={n}"
