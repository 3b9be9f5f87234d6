#!/usr/bin/env bash
# Prints the packages whose tests start MPI jobs ("jobs"), or the others that have tests ("pure").
set -euo pipefail
cd "$(dirname "$0")/.."

"${GO:-go}" list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}} {{.TestImports}} {{.XTestImports}}{{end}}' ./... |
  awk -v wanted="$1" '(/testkit\/mpitest/ && $1 !~ /internal\/base/ ? "jobs" : "pure") == wanted { print $1 }'
