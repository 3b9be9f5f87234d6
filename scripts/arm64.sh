#!/usr/bin/env bash
# Runs tests on an emulated arm64 machine that has pointer authentication, Yama,
# and Debian's kernel, compilers, Open MPI and MPICH. Needs root.
#
#   scripts/arm64.sh PACKAGE=PATTERN…      for example e2e=TestCores
set -euo pipefail
cd "$(dirname "$0")/.."

cache=${PDBG_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pdbg-test}
root=$cache/arm64/root
initramfs=$cache/arm64/initramfs

# The packages are only unpacked, so that no arm64 program has to run here.
make_root() {
  rm -rf "$cache/arm64" && mkdir -p "$cache/arm64/early/modules"
  mmdebstrap --quiet --variant=extract --architectures=arm64 --include=linux-image-arm64,busybox-static,base-files \
    --include=bash,dash,coreutils,grep,sed,util-linux,mount,iproute2,procps,hostname,libc-bin,netbase,openssh-client,tmux,gdb \
    --include=gcc,g++,gfortran,openmpi-bin,libopenmpi-dev,mpich,libmpich-dev,python3-mpi4py,ncurses-base bookworm "$root"
  printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n' >"$root/etc/passwd"
  echo '127.0.0.1 localhost arm64' >"$root/etc/hosts"
  ln -s gcc "$root/usr/bin/cc"
  ln -s libmpi.so.40 "$root/usr/lib/aarch64-linux-gnu/libmpi.so"
  for tool in mpicc mpirun mpiexec; do ln -s $tool.openmpi "$root/usr/bin/$tool"; done
  # Debian's compiler signs no return address unless it is asked to.
  for compiler in gcc g++ gfortran; do
    printf '#!/bin/sh\nexec /usr/bin/%s -mbranch-protection=standard "$@"\n' $compiler | install -D /dev/stdin "$root/usr/local/bin/$compiler"
  done

  local early=$cache/arm64/early kernel n=10
  kernel=$(basename "$root"/lib/modules/*)
  depmod -b "$root" "$kernel"
  modprobe -a -d "$root" -S "$kernel" --show-depends virtio_pci 9pnet_virtio 9p | awk '$1 == "insmod" && !seen[$2]++ {print $2}' |
    while read -r module; do cp "$module" "$early/modules/$((n++)).ko"; done
  cp "$root/bin/busybox" "$early"
  install /dev/stdin "$early/init" <<'END'
#!/busybox sh
for module in /modules/*; do /busybox insmod "$module"; done
/busybox mkdir /new
/busybox mount -t 9p -o trans=virtio,cache=loose,msize=512000 root /new
exec /busybox switch_root /new /bin/sh /tests/run
END
  (cd "$early" && find . | cpio --quiet -o -H newc) >"$initramfs"
}

scripts/setup.sh qemu-system-arm mmdebstrap kmod cpio
[ -s "$initramfs" ] || make_root

# The tests look for their programs where the tree was when they were built.
rm -rf "$root/tests" && mkdir -p "$root/tests/tree"
git ls-files -co --exclude-standard | cpio --quiet -pdm "$root/tests/tree"
export CGO_ENABLED=0 GOARCH=arm64
go build -o "$root/tests/pdbg" ./cmd/pdbg
cat >"$root/tests/run" <<END
export PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin HOME=/root CI=true LANG=C.UTF-8
export PDBG_TEST_SEED=$(scripts/seed.sh) PDBG_TEST_BINARY=/tests/pdbg PDBG_TEST_TIMEOUT=5m PDBG_TEST_MPI=openmpi-system,mpich-system
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
mount -m -t devpts none /dev/pts; mount -m -t tmpfs none /dev/shm; mount -t tmpfs none /tmp
mount -m --bind /tests/tree '$PWD'
ln -s /proc/self/fd /dev/fd; hostname arm64; ip link set lo up
echo 1 >/proc/sys/kernel/yama/ptrace_scope
result=passed
END
for selection in "$@"; do
  package=${selection%%=*}
  go test -c -o "$root/tests/tree/$package/test" "./$package"
  echo "cd '$PWD/$package' && ./test -test.v -test.timeout 1h -test.run '${selection#*=}' || result=failed" >>"$root/tests/run"
done
echo 'echo $result >/tests/result; sync; busybox poweroff -f' >>"$root/tests/run"

flock "$cache/lock" qemu-system-aarch64 -machine virt -cpu max,sve=off,pauth-impdef=on -smp 2 -m 3G -nic none -no-reboot \
  -display none -serial file:/dev/stdout -kernel "$root"/boot/vmlinuz-* -initrd "$initramfs" -append 'quiet panic=-1' \
  -virtfs "local,path=$root,mount_tag=root,security_model=none"
grep -qx passed "$root/tests/result"
