#!/usr/bin/env bash
# Hangs a real job on UCX, has the pdbg named by the argument diagnose it, and cleans up.
set -euo pipefail

pdbg=$(realpath "$1")
source=$(realpath "$(dirname "$0")/../testprogs/looks/ring.c")
mpicc=$(command -v mpicc.openmpi || command -v mpicc)
mpirun=$(command -v mpirun.openmpi || command -v mpirun)
work=$(mktemp -d)
job=
cleanup() {
  if [ -n "$job" ]; then
    kill "$job" 2>/dev/null || true
    wait "$job" 2>/dev/null || true
  fi
  rm -rf "$work"
}
trap cleanup EXIT

cd "$work"
"$mpicc" -g -O1 -o ring "$source"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
launch=("$mpirun" --oversubscribe -n 4 --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any ./ring)

status=0
if [ "$(id -u)" != 0 ] && [ "$(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null || echo 0)" != 0 ]; then
  echo "\$ pdbg run -- mpirun -n 4 --mca pml ucx ./ring    # Yama lets pdbg trace only what it starts"
  "$pdbg" run --hang-after 2s --timeout 2m -- "${launch[@]}" 2>&1 </dev/null || status=$?
else
  echo "\$ mpirun -n 4 --mca pml ucx ./ring &"
  "${launch[@]}" >job.log 2>&1 </dev/null &
  job=$!
  for _ in $(seq 600); do
    [ "$(grep -c '^ready' job.log)" -lt 4 ] && kill -0 "$job" 2>/dev/null || break
    sleep 0.1
  done
  sleep 0.5
  echo "\$ pdbg dump $job"
  "$pdbg" dump "$job" || status=$?
fi

if [ "$status" != 120 ]; then
  echo "The demo expected exit code 120 (deadlock) and got $status." >&2
  cat job.log >&2 2>/dev/null || true
  exit 1
fi
