#!/usr/bin/env bash
# Reads the incompatible changes that `apidiff -m` lists, and prints those of promised.txt's names.
set -euo pipefail
list=$(dirname "$0")/promised.txt
promised=$(grep -E '^[^#!]' "$list" | paste -sd '|')
excepted=$(sed -n 's/^!//p' "$list" | paste -sd '|')

while IFS= read -r line; do
  # A line is "- ./PACKAGE.NAME: CHANGE" or "- package MODULE/PACKAGE: removed".
  name=${line%%: *}
  name=${name#- ./}
  name=${name#- package github.com/pdbg/pdbg/}
  name=${name%%, method set of *}
  # A line of another form may be about anything.
  if [[ $name == "- "* || $line != "- "* || ($name =~ ^($promised)$ && ! $name =~ ^($excepted)$) ]]; then
    echo "$line"
  fi
done
