#!/usr/bin/env bash
# Looks for data races: in the packages that start no job, in the agent's, and in
# pdbg itself while it watches, serves and spans nodes. The detector needs cgo.
set -euo pipefail
cd "$(dirname "$0")/.."
go=${GO:-go}
export CGO_ENABLED=1

mapfile -t packages < <({ scripts/packages.sh pure; scripts/packages.sh jobs | grep /agent || true; })
# The detector makes the property tests take minutes, and they start no goroutine that others do not.
slow='AnyJob|LessInformation|Simulation|Inconsistent|LookLikeListed|ShownSafely|AnyInput|Chromium|WhoseQueues|HugeJob|ALargeFile'
scripts/fence.sh "$go" test -race -count=1 -vet=off -skip "$slow" "${packages[@]}"

dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
chmod 755 "$dir"
"$go" build -race -o "$dir" ./cmd/pdbg
# Agents and helpers have no standard error that a test reads, so reports go to files.
status=0
for package in ./e2e ./e2e/cluster; do
  CGO_ENABLED=0 PDBG_TEST_BINARY=$dir/pdbg GORACE="log_path=$dir/race atexit_sleep_ms=0" scripts/fence.sh -q "$go" test -count=1 -vet=off \
    -run 'TestRunEndsADeadlock|TestCoupledJobs|TestServeEventsAndControl|TestRunAcrossNodes' "$package" || status=1
done
for report in "$dir"/race.*; do
  [ -e "$report" ] || continue
  cat "$report"
  status=1
done
exit $status
