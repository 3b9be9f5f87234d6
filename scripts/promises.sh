#!/usr/bin/env bash
# Checks that the Go names of promised.txt, the gRPC API, and the commands and flags of a
# released commit all still work. Usage: promises.sh COMMIT
set -euo pipefail
cd "$(dirname "$0")/.."
go=${GO:-go}
apidiff=golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
old=$work/released
mkdir "$old"
git archive "$1" | tar -x -C "$old"
status=0

# report WHAT FILE fails the run if the file lists anything.
report() {
  if [ -s "$2" ]; then
    echo "$1 broke since the release:"
    sed 's/^/  /' "$2"
    status=1
  else
    echo "$1: kept"
  fi
}

GOBIN=$work "$go" install "$apidiff"
module=$("$go" list -m)
(cd "$old" && "$work/apidiff" -m -w "$work/api" "$module")
# apidiff leaves out internal packages, and says so on standard error.
"$work/apidiff" -m -incompatible "$work/api" "$module" >"$work/changes" 2>"$work/log" || { grep -v "^Ignoring" "$work/log"; exit 1; }
scripts/promised.sh <"$work/changes" >"$work/go"
report "The Go API" "$work/go"

(cd "$old" && buf build --path api -o "$work/old.binpb")
buf build --path api -o "$work/new.binpb"
buf breaking "$work/new.binpb" --against "$work/old.binpb" >"$work/proto" 2>&1 || echo "buf breaking failed" >>"$work/proto"
report "The gRPC API" "$work/proto"

# flags TREE lists the commands and flags of a source tree.
flags() {
  printf '{"Replace": {"%s": "%s"}}' "$1/cmd/pdbg/list_test.go" "$PWD/scripts/testdata/list_test.go" >"$work/overlay"
  "$go" test -C "$1" -overlay "$work/overlay" -vet=off -count=1 -run '^TestListFlags$' ./cmd/pdbg -args -list-to "$work/list" >"$work/log" ||
    { cat "$work/log" >&2; exit 1; }
  sort "$work/list"
  rm "$work/list"
}
flags "$old" >"$work/flags.old"
flags "$PWD" >"$work/flags.new"
comm -23 "$work/flags.old" "$work/flags.new" >"$work/flags"
report "The commands and flags" "$work/flags"
exit $status
