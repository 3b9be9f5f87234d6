"""Spack recipe for pdbg. Copy it to packages/pdbg/ in a repository of your own."""

from typing import List

from spack.package import depends_on, license, version
from spack_repo.builtin.build_systems.go import GoPackage


class Pdbg(GoPackage):
    """Parallel debugger that shows why an MPI job hangs."""

    homepage: str = "https://github.com/pdbg/pdbg"
    git: str = "https://github.com/pdbg/pdbg.git"
    build_directory: str = "cmd/pdbg"
    # The default strips the symbol table too, which `pdbg run` needs to pass ignored signals on.
    std_ldflags: List[str] = ["-w"]

    license("MIT")

    version("main", branch="main")

    # pdbg links to no MPI: one installation serves them all.
    depends_on("go@1.26:", type="build")
