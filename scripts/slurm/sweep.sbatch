#!/usr/bin/env bash
# Sweeps message sizes over the allocation, and saves gocomm-sweep-JOBID.json.
#
#   sbatch --nodes=4 --gpus-per-node=8 sweep.sbatch [gocomm's options]
#
# GOCOMM is the binary's path, and GOCOMM_LAUNCHER is srun (the default) or mpirun. See docs/install.md.
#SBATCH --job-name=gocomm-sweep
#SBATCH --output=gocomm-sweep-%j.out
#SBATCH --exclusive
#SBATCH --time=30
set -euo pipefail

# sbatch runs a copy of this file, so each script carries its own launch function.
launch() {
  local nodes=${SLURM_JOB_NUM_NODES:?submit this script with sbatch} mpi
  # --exclusive allocates all of a node's GPUs, but srun hands on only those that were asked for.
  local gpus=${SLURM_GPUS_PER_NODE:-${SLURM_GPUS_ON_NODE:-1}}
  local tasks=${SLURM_NTASKS:-$((nodes * ${SLURM_NTASKS_PER_NODE:-${gpus##*:}}))}
  local per_node=$(((tasks + nodes - 1) / nodes))
  local gocomm=${GOCOMM:-$(command -v gocomm || echo "$PWD/gocomm")}
  command -v "$gocomm" >/dev/null || { echo "$gocomm is not a program: set GOCOMM to gocomm's path" >&2 && return 2; }
  mpi=$(mpirun --version 2>/dev/null || true)
  case ${GOCOMM_LAUNCHER:-srun}:$mpi in
  mpirun:*"Open MPI"* | mpirun:*OpenRTE*) set -- mpirun -np "$tasks" --map-by "ppr:$per_node:node" --bind-to none "$gocomm" "$@" ;;
  mpirun:*) set -- mpirun -np "$tasks" -ppn "$per_node" "$gocomm" "$@" ;;
  srun:*)
    case $mpi in
    *"Open MPI"* | *OpenRTE*) export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix} ;;
    ?*) export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmi2} ;;
    esac
    # Without PMI the ranks meet over TCP, and srun gives them no secret of its own.
    export GOCOMM_TOKEN=${GOCOMM_TOKEN:-$(</proc/sys/kernel/random/uuid)}
    # A rank needs cores for NCCL's threads, and must see its neighbours' GPUs.
    local fewest_cpus cpus
    fewest_cpus=$(tr , '\n' <<<"${SLURM_JOB_CPUS_PER_NODE:-1}" | sed 's/(.*//' | sort -n | head -n 1)
    cpus=${SLURM_CPUS_PER_TASK:-$((fewest_cpus > per_node ? fewest_cpus / per_node : 1))}
    set -- --cpus-per-task="$cpus" ${SLURM_JOB_GPUS:+--gpu-bind=none} "$gocomm" "$@"
    # Killing the other ranks as soon as one exits would put the signal in place of the exit code.
    set -- srun --ntasks="$tasks" --ntasks-per-node="$per_node" --kill-on-bad-exit=0 --wait=30 "$@"
    ;;
  *) echo "GOCOMM_LAUNCHER must be srun or mpirun" >&2 && return 2 ;;
  esac
  "$@"
}

launch --output "gocomm-sweep-${SLURM_JOB_ID:-}.json" -b 8 -e 1G -f 2 "$@"
