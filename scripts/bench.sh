#!/usr/bin/env bash
# Runs the benchmarks whose names match a pattern, beside a released commit.
# Usage: bench.sh COMMIT PATTERN
set -euo pipefail
cd "$(dirname "$0")/.."
go=${GO:-go}

released=$(mktemp -d)
trap 'rm -rf "$released"' EXIT
git archive "$1" | tar -x -C "$released"
"$go" -C "$released" build -o pdbg ./cmd/pdbg

flags=(-count=1 -timeout 90m -run '^$' -bench "$2" -benchtime 1x -p 1)
PDBG_TEST_RELEASED=$released/pdbg "$go" test "${flags[@]}" ./e2e/bench ./e2e/slow ./e2e/installed ./agent ./agent/internal/sampling
echo "The simulated cluster at $1:"
"$go" -C "$released" test "${flags[@]}" ./agent
