#!/usr/bin/env bash
# Runs a command so that nothing it starts outlives it or its caller, and so that it cannot
# exhaust the machine. It says which part of that this user or kernel cannot have, unless given -q.
#
#   scripts/fence.sh [-q] go test ./e2e
#
# PDBG_TEST_MEMORY (MiB) and PDBG_TEST_TASKS change the limits.
set -euo pipefail

# The script starts again in a session of its own, where a signal to the caller's process group
# cannot cut its cleaning up short. There it gets SIGTERM once the caller has gone in any way.
if [ "${1:-}" != --detached ]; then
  exec setpriv --pdeathsig KILL setsid --fork --wait setpriv --pdeathsig TERM "$0" --detached "$@"
fi
shift
say() { echo "fence: $*" >&2; }
if [ "${1:-}" = -q ]; then
  say() { :; }
  shift
fi

available=$(awk '$1 == "MemAvailable:" { print int($2 / 1024) }' /proc/meminfo)
memory=${PDBG_TEST_MEMORY:-$((available * 3 / 4 < 8192 ? available * 3 / 4 : 8192))}
tasks=${PDBG_TEST_TASKS:-8192}
name=pdbg-test-$$-$RANDOM

# The words that go before the command, and the cgroups that were made for it.
limits=() namespaces=() cgroups=()

# add_cgroup CONTROLLER [FILE VALUE]… makes a cgroup below this process's own, whose limits
# therefore still hold. The controller "" stands for cgroup v2.
add_cgroup() {
  local own dir
  own=$(awk -F: -v wanted=",$1," 'index("," $2 ",", wanted) { print $3 }' /proc/self/cgroup)
  dir=/sys/fs/cgroup/$1$own/$name
  [ -n "$own" ] && [ -e "${dir%/*}/cgroup.procs" ] && mkdir "$dir" || return 1
  for ((i = 2; i < $#; i += 2)); do
    echo "${@:i+1:1}" >"$dir/${!i}" || { rmdir "$dir"; return 1; }
  done
  cgroups+=("$dir")
} 2>/dev/null

# A cgroup of the controller cpu makes all of the suite's spinning ranks weigh as one process against
# the rest of the machine. Without it, the kernel gives each ssh login of a test a share of its own.
choose_limits() {
  local scope=(systemd-run --scope --quiet --collect -p "MemoryMax=${memory}M" -p MemorySwapMax=0 -p "TasksMax=$tasks" -p CPUWeight=100)
  [ "$EUID" = 0 ] || scope+=(--user)
  if add_cgroup memory memory.limit_in_bytes "${memory}M" && add_cgroup pids pids.max "$tasks"; then
    # A job that grows is to be killed, not to fill the swap space. Not every kernel has the file.
    { echo "${memory}M" >"${cgroups[0]}/memory.memsw.limit_in_bytes"; } 2>/dev/null || true
    add_cgroup cpu || say "no cgroup for the processors"
  elif "${scope[@]}" true 2>/dev/null; then
    limits=("${scope[@]}")
  elif ! add_cgroup "" memory.max "${memory}M" pids.max "$tasks" cpu.weight 100; then
    say "no cgroup can be made, so memory has no limit; the kernel kills the tests first if it runs out"
    # This limit counts all of the user's threads, and does not hold for root.
    prlimit --nproc=$((2 * tasks)) true 2>/dev/null && limits=(prlimit --nproc=$((2 * tasks)))
  fi
  limits+=(choom -n 1000 --)
}

# The namespace's first process is a shell, which reaps orphans while it waits. When it exits the kernel
# kills all the others. Shared memory is private too, as killed ranks leave theirs behind.
choose_namespaces() {
  local unshare=(unshare --pid --ipc --mount-proc --propagation slave --kill-child) plain_user=()
  if [ "$EUID" != 0 ]; then
    unshare+=(--map-current-user --keep-caps)
    plain_user=(setpriv --inh-caps=-all --ambient-caps=-all)
  fi
  namespaces=("${unshare[@]}" bash -c 'mount -t tmpfs tmpfs /dev/shm && "$@"; exit $?' fence "${plain_user[@]}")
  if ! "${namespaces[@]}" true 2>/dev/null; then
    say "no PID namespace can be made, so processes are found by PDBG_TEST_JOB in their environment"
    namespaces=()
  fi
}

# Every process inherits this, and mpitest only adds to its end.
marker=PDBG_TEST_JOB=$name:
marked() { grep -lsz "^$marker" /proc/[0-9]*/environ | cut -d/ -f3; }

clean_up() {
  set +e
  trap '' TERM
  for _ in {1..100}; do
    pids=$(jobs -pr; marked)
    [ -n "$pids" ] || break
    # shellcheck disable=SC2086
    kill -KILL $pids
    sleep 0.1
  done
  # A cgroup stays busy until the last of its processes has finished dying.
  for dir in "${cgroups[@]}"; do
    for _ in {1..100}; do
      find "$dir" -depth -type d -delete && break
      sleep 0.1
    done
  done
} 2>/dev/null

trap clean_up EXIT
trap 'exit 143' TERM
choose_limits
choose_namespaces
(
  trap - INT QUIT # which the shell ignores in the background
  for dir in "${cgroups[@]}"; do echo 0 >"$dir/cgroup.procs"; done
  # In a session of its own, a test that signals its process group reaches nothing outside.
  exec env "$marker" "${limits[@]}" setpriv --pdeathsig KILL "${namespaces[@]}" setsid "$@"
) &
wait $!
