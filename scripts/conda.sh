# What the scripts that install from conda-forge have in common. They source it.
command -v micromamba >/dev/null || { echo "$0 needs micromamba on PATH" >&2; exit 1; }
cache=${PDBG_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pdbg-test}
wanted=$*

# is_wanted NAME holds if the script's arguments name it, or there are none.
is_wanted() {
    case " ${wanted:-$1} " in *" $1 "*) ;; *) return 1 ;; esac
}

# create FOLDER FILE PACKAGE… installs packages in a folder, unless it has that file.
create() (
    folder=$1 file=$2
    shift 2
    [ -e "$folder/$file" ] || micromamba create -q -y -p "$folder" --override-channels -c conda-forge "$@" >&2
)
