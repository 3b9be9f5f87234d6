#!/usr/bin/env bash
# Runs every fuzz target for the time that the argument gives, by default a minute.
set -euo pipefail
cd "$(dirname "$0")/.."

git grep -Eo '^func Fuzz\w+' -- '*_test.go' | while IFS=: read -r file declaration; do
  PDBG_TEST_FULL=1 go test -run '^$' -fuzz "^${declaration#func }\$" -fuzztime "${1:-1m}" -fuzzminimizetime 1x -parallel 1 "./$(dirname "$file")"
done
