#!/bin/sh
# Install the LLVMs that the embedded llvmlite does not cover, from conda-forge.
#
#   ci/install-llvm.sh [FOLDER] [VERSION...]
#
# Each VERSION (default: 20 23) goes to FOLDER/llvmVERSION. FOLDER defaults to $GOLDEN_TOOLCHAINS,
# or else .toolchains, which is where the harness looks. A VERSION is a major (20) or a release (20.1.8).
set -eu

fail() {
    echo "install-llvm.sh: $*" >&2
    exit 2
}

# Running the program, rather than seeing the file, also catches an interrupted installation.
installed() {
    for program in llc clang "clang-$2"; do
        if "$1/bin/$program" --version 2>/dev/null | grep -Eq "version $3([^0-9]|\$)"; then
            return 0
        fi
    done
    return 1
}

folder=${GOLDEN_TOOLCHAINS:-.toolchains}
case ${1:-} in
    -h | --help) sed -n '2,7s/^# \{0,1\}//p' "$0" && exit 0 ;;
    *[!0-9.]* | .*) folder=$1 && shift ;;
esac
[ $# -gt 0 ] || set -- 20 23
case $folder in
    /*) ;;
    *) folder=$PWD/$folder ;;
esac

for version in "$@"; do
    case $version in
        "" | *[!0-9.]* | .*) fail "'$version' is not an LLVM version; give a number such as 20 or 20.1.8" ;;
    esac
    major=${version%%.*}
    prefix=$folder/llvm$major
    if installed "$prefix" "$major" "$version"; then
        echo "LLVM $version is already in $prefix"
        continue
    fi
    command -v micromamba >/dev/null ||
        fail "micromamba is not on PATH; install it, or set [flavor.llvm$major] toolchain to an LLVM you have"
    # conda-forge has no opt or llc for LLVM 23; clang compiles IR as well.
    case $major in
        23) package="clang-23=$version" ;;
        *) package="llvm-tools=$version" ;;
    esac
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$package" ||
        fail "could not install $package; see which releases exist with: micromamba search -c conda-forge ${package%=*}"
    installed "$prefix" "$major" "$version" || fail "$prefix has no working LLVM $version; delete it and try again"
    echo "LLVM $version is now in $prefix"
done
