#!/bin/sh
# Prints the seed of the tests' samples and random cases: PDBG_TEST_SEED if it is set, and
# otherwise the start of the commit's hash. `git archive` writes that hash into this file.
archived='$Format:%H$'
case $archived in
'$'*) commit=$(git -C "$(dirname "$0")" rev-parse --verify --quiet HEAD 2>/dev/null) ;;
*) commit=$archived ;;
esac
echo "${PDBG_TEST_SEED:-$(printf %.7s "${commit:-1}")}"
