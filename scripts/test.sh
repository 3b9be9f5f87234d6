#!/usr/bin/env bash
# Runs the tests, with any arguments passed to `go test`.
set -euo pipefail
cd "$(dirname "$0")/.."
go=${GO:-go}

PDBG_TEST_SEED=$(scripts/seed.sh)
export PDBG_TEST_SEED
echo "To repeat this run's samples and random cases: PDBG_TEST_SEED=$PDBG_TEST_SEED"

# One pdbg for all packages, in a folder that other users can read: some tests run it as one.
bin=$(mktemp -d)
trap 'rm -rf "$bin"' EXIT
chmod 755 "$bin"
"$go" build ./...
"$go" build -o "$bin" ./cmd/pdbg
export PDBG_TEST_BINARY=$bin/pdbg

mapfile -t pure < <(scripts/packages.sh pure)
mapfile -t jobs < <(scripts/packages.sh jobs)
status=0
scripts/fence.sh "$go" test -count=1 -vet=off "$@" "${pure[@]}" || status=1
# One package at a time: a compiler or a browser beside a job starves its ranks. Each has a fence
# of its own, so that the jobs of one that timed out are gone before the next starts.
for package in "${jobs[@]}"; do
  scripts/fence.sh -q "$go" test -count=1 -vet=off -timeout 90m "$@" "$package" || status=1
done
exit $status
