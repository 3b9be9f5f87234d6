#!/bin/sh
# Installs versions of NCCL for the tests from conda-forge, and prints their names with commas
# between. Arguments, if any, name those to install. torch-2.10 is PyTorch for CUDA,
# with its own NCCL, and is a download of 4 GB. 2.22 stands for a version that pdbg does not read.
set -eu
. "$(dirname "$0")/conda.sh"
root=$cache/nccl
names=

install() {
    name=$1
    shift
    is_wanted "$name" || return 0
    create "$root/$name" lib/libnccl.so.2 "$@"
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
