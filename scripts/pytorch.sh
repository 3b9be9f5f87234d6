#!/bin/sh
# Installs versions of PyTorch for the tests from conda-forge, and prints their names with
# commas between. Arguments, if any, name those to install. 2.1 stands for an unknown version.
# frameworks and jax are installed too, but have tests of their own, and are not printed.
set -eu
. "$(dirname "$0")/conda.sh"
root=$cache/pytorch
names=

install() {
    name=$1
    shift
    is_wanted "$name" || return 0
    prefix=$root/$name
    create "$prefix" bin/python "$@"
    case $name in *-stripped)
        # The files are hard links into the package cache: replace, do not rewrite.
        [ -e "$prefix/.stripped" ] || for file in "$prefix/lib/libtorch_cpu.so" "$prefix/lib/libc10.so"; do
            strip -o "$file.new" "$file" && mv "$file.new" "$file"
        done
        touch "$prefix/.stripped"
    esac
    case $name in [0-9]*) names=$names,$name ;; esac
}

install 2.1 'pytorch=2.1.*=cpu_generic*' 'numpy<2' 'setuptools<80' python=3.11
install 2.5 'pytorch=2.5.*=cpu_generic*' numpy python=3.12
install 2.5-stripped 'pytorch=2.5.*=cpu_generic*' numpy python=3.12
install 2.8 'pytorch=2.8.*=cpu_generic*' numpy python=3.12
install 2.10 'pytorch=2.10.*=cpu_generic*' numpy python=3.12
install 2.14 pytorch-cpu=2.14.1 numpy py-spy
install 2.14-stripped pytorch-cpu=2.14.1 numpy
install frameworks 'pytorch=2.10.*=cpu_generic*' numpy pytorch-lightning=2.6.6 accelerate=1.13.0 transformers=5.9.0 tqdm rich tensorboard
install jax jax=0.10.2 'jaxlib=*=cpu*'
echo "${names#,}"
