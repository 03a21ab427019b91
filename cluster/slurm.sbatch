#!/usr/bin/env bash
# Starts Ray on the allocated nodes, runs one job file, and ends with its exit status. See docs/cluster.md.
# From a folder that all nodes share, with ppiscale's environment active:
#   sbatch --nodes=2 --gpus-per-node=4 cluster/slurm.sbatch jobs/sweep-l3.yaml [--set KEY=VALUE ...]
#SBATCH --job-name=ppiscale
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
: "${1:?name a job file}"

RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
head=$(python -c 'import ray; print(ray.util.get_node_ip_address())')
port=$((20000 + SLURM_JOB_ID % 10000)) # other jobs may share a node
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN RAY_USAGE_STATS_ENABLED=0 RAY_ADDRESS=$head:$port
node=(--num-cpus="$SLURM_CPUS_PER_TASK" --num-gpus="${SLURM_GPUS_ON_NODE:-0}")

# This script runs on the first node. Slurm ends all its processes with it; `ray stop` would end your other jobs' too.
ray start --head --node-ip-address="$head" --port="$port" --include-dashboard=false "${node[@]}"
if ((others = SLURM_JOB_NUM_NODES - 1)); then
    srun --relative=1 --nodes="$others" --ntasks="$others" --cpus-per-task="$SLURM_CPUS_PER_TASK" --no-kill \
        ray start --block --address="$RAY_ADDRESS" "${node[@]}" &
fi

# ppiscale refuses what the cluster cannot give, so all nodes must have joined.
timeout 300 python - <<'END' || { echo "Not all nodes joined Ray at $RAY_ADDRESS." >&2 && exit 1; }
import os, time, ray
ray.init(logging_level="ERROR")
while len(ray.nodes()) < int(os.environ["SLURM_JOB_NUM_NODES"]):
    time.sleep(1)
END

ppiscale run "$@"
