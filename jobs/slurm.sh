#!/usr/bin/env bash
# A sweep on a Ray cluster that lasts as long as the job. With evalcluster on the PATH:
#
#   sbatch --nodes=4 --gpus-per-node=8 jobs/slurm.sh +sweep=full limit=500
#
#SBATCH --job-name=evalcluster
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=12:00:00
#SBATCH --no-kill
#SBATCH --signal=B:TERM@120
set -euo pipefail

port=${RAY_PORT:-$((20000 + SLURM_JOB_ID % 10000))}
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
host=$(scontrol show node "${nodes[0]}" | grep -oP 'NodeAddr=\K\S+')
address=$host:$port

# Every port of Ray asks for this token, which `ray get-auth-token` prints.
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
ray get-auth-token --generate >/dev/null
RAY_AUTH_TOKEN=$(ray get-auth-token)
export RAY_AUTH_TOKEN

# Runs `ray start` on a node, with what Slurm has given it there.
start_ray() {
  # shellcheck disable=SC2016 # Expanded on that node.
  srun --nodes=1 --ntasks=1 --nodelist="$1" --cpu-bind=none --overlap bash -c \
    'exec ray start --block --num-cpus="$SLURM_CPUS_ON_NODE" "$@"' ray "${@:2}" &
}

trap 'jobs -p | xargs --no-run-if-empty kill' EXIT
start_ray "${nodes[0]}" --head --port="$port" --dashboard-host=127.0.0.1 \
  --temp-dir="/tmp/ray-$SLURM_JOB_ID" --min-worker-port=0 --max-worker-port=0
for node in "${nodes[@]:1}"; do
  start_ray "$node" --address="$address" --min-worker-port=0 --max-worker-port=0
done

# The sweep's first pool is sized for the nodes that are there.
timeout 300 python - "$address" "${#nodes[@]}" <<'PYTHON' || echo "Going on without some nodes."
import sys
import time

import ray

ray.init(sys.argv[1])
while sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[2]):
    time.sleep(1)
PYTHON

# Before the time limit, Slurm's signal has the sweep commit what has arrived.
evalcluster "cluster.address=$address" "$@" &
sweep=$!
trap 'kill -TERM "$sweep"; wait "$sweep"' TERM
wait "$sweep"
