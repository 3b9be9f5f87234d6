#!/bin/sh
# Installs versions of NCCL for the tests from conda-forge, and prints their names with commas
# between. Arguments, if any, name those to install. torch-2.10 is PyTorch for CUDA,
# with its own NCCL, and is a download of 4 GB. 2.22 stands for a version that pdbg does not read.
set -eu
command -v micromamba >/dev/null || { echo "the tests of NCCL need micromamba on PATH" >&2; exit 1; }
root=${PDBG_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pdbg-test}/nccl
names=
wanted=$*

install() {
    name=$1
    shift
    case " ${wanted:-$name} " in *" $name "*) ;; *) return ;; esac
    [ -e "$root/$name/lib/libnccl.so.2" ] || micromamba create -q -y -p "$root/$name" --override-channels -c conda-forge "$@" >&2
    names=$names,$name
}

install 2.22 nccl=2.22.3
install 2.26 nccl=2.26.5
install 2.27 nccl=2.27.3
install 2.29 nccl=2.29.3 cuda-version=13
install 2.30 nccl=2.30.7
install 2.32 nccl=2.32.3
export CONDA_OVERRIDE_CUDA=12.9 # no GPU is needed
install torch-2.10 'pytorch=2.10.*=cuda*' numpy
echo "${names#,}"
