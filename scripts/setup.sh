#!/usr/bin/env bash
# Installs, on Debian or Ubuntu, whichever of the named packages are missing.
# With no names: what the demo and the tests need, the system's Open MPI first.
set -euo pipefail

wanted=("$@")
[ $# -gt 0 ] || wanted=(openmpi-bin libopenmpi-dev gcc g++ gfortran python3-mpi4py)

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian or Ubuntu: install the equivalents of ${wanted[*]} yourself." >&2
  exit 0
fi

missing=()
for package in "${wanted[@]}"; do
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing with apt-get, as this machine lacks them: ${missing[*]}"
as_root=()
if [ "$(id -u)" != 0 ]; then
  command -v sudo >/dev/null || { echo "That needs root. Ask for: apt-get install ${missing[*]}" >&2; exit 1; }
  as_root=(sudo)
fi
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
