#!/bin/sh
# Installs the MPI builds of the support table from conda-forge, each as shipped
# and stripped, and prints their names with commas between. Arguments, if any,
# name the builds to install.
set -eu
. "$(dirname "$0")/conda.sh"
root=$cache/mpi
names=

# conda-forge has only the run-time of Intel MPI. These wrappers stand in for its
# own, with the headers of MPICH 3.4, whose ABI it shares.
add_compiler() {
    create "$root/mpich-3.4" bin/mpicc mpich=3.4.3
    for wrapper in mpicxx:g++: mpif90:gfortran:-lmpifort mpicc:gcc:; do
        file=$1/bin/${wrapper%%:*}
        compiler=${wrapper#*:}
        cat >"$file" <<END
#!/bin/sh
exec ${compiler%:*} -I"$root/mpich-3.4/include" "\$@" -L"$1/lib" -Wl,-rpath,"$1/lib" ${compiler#*:} -lmpi
END
        chmod +x "$file"
    done
}

# Makes a build's mpicc the one for MPI's standard ABI, which goes by its name.
use_standard_abi() {
    [ ! -e "$1/bin/mpicc.own" ] || return 0
    mv "$1/bin/mpicc" "$1/bin/mpicc.own"
    cp --remove-destination "$1/bin/mpicc.own" "$1/bin/mpicc_abi"
    printf '#!/bin/sh\nexec "%s" "$@"\n' "$1/bin/mpicc_abi" >"$1/bin/mpicc"
    chmod +x "$1/bin/mpicc"
}

install() {
    name=$1
    shift
    is_wanted "$name" || return 0
    for prefix in "$root/$name" "$root/$name-stripped"; do
        create "$prefix" bin/mpiexec "$@"
        [ -x "$prefix/bin/mpicc" ] || add_compiler "$prefix"
        case $name in *-abi) use_standard_abi "$prefix" ;; esac
    done
    if [ ! -e "$prefix/.stripped" ]; then
        # The files are hard links into the package cache: replace, do not rewrite.
        find "$prefix/lib" -type f \( -name 'libmpi*.so*' -o -name 'libopen-*.so*' -o -name 'libuc*.so*' -o -name '*mca_*.so*' \) |
            while read -r file; do
                strip -o "$file.new" "$file" && mv "$file.new" "$file"
            done
        touch "$prefix/.stripped"
    fi
    names=$names,$name,$name-stripped
}

install openmpi-3.1 openmpi=3.1.4
install openmpi-4.0 openmpi=4.0.5
install openmpi-4.1.1 openmpi=4.1.1 ucx=1.9.0
install openmpi-4.1.4 openmpi=4.1.4 ucx=1.12.1
install openmpi-4.1.6 openmpi=4.1.6 ucx=1.15.0
install openmpi-5.0.3 openmpi=5.0.3
install openmpi-5.0.8 openmpi=5.0.8 ucx=1.19.0
install openmpi-5 openmpi=5.0.11 ucx=1.22.0
install mpich-3.4 mpich=3.4.3
install mpich-4.1 mpich=4.1.2
install mpich-4.2 mpich=4.2.3 ucx=1.18.1
install mpich-4.3 mpich=4.3.2 ucx=1.20.1
install mpich-5 mpich=5.0.2 ucx=1.22.0
install mpich-5-abi mpich=5.0.2 ucx=1.22.0
install mvapich-4.1 mvapich=4.1=h079d206_22
install impi-2021.17 impi_rt=2021.17
[ -n "$names" ] || { echo "the support table has no build called $wanted" >&2; exit 1; }
echo "${names#,}"
