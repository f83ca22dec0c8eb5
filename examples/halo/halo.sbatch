#!/bin/sh
# sbatch halo.sbatch, in a folder that all nodes share and that holds halo and halo.pack
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=1

export LD_LIBRARY_PATH=/usr/lib/microcuda MICROCUDA_PACK="$PWD/halo.pack"
srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" --cpu-bind=cores ./halo
