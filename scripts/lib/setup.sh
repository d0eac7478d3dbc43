# shellcheck shell=bash
# Installing and building, for the scripts that source this file.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/sidelock

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# quietly COMMAND...: shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# listed LIST...: the entries of lists in scripts/packages.
listed() {
    local list
    for list; do
        sed -E '/^[[:space:]]*(#|$)/d' "$ROOT/scripts/packages/$list.txt"
    done
}

missing_packages() {
    local package program
    while read -r package program; do
        if [[ -n $program ]] && command -v "$program" >/dev/null; then
            continue
        fi
        if [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            echo "$package"
        fi
    done < <(listed "$@")
}

# install_packages LIST...: installs those of the lists' Debian packages that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian, so nothing is installed. See scripts/packages for what is needed." >&2
        return
    fi
    local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300)
    mapfile -t missing < <(missing_packages "$@" | sort -u)
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
        apt=(sudo "${apt[@]}")
    fi
    echo "Installing ${missing[*]}" >&2
    quietly "${apt[@]}" update &&
        quietly "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# install_conda SPEC [OPTION...]: installs a conda-forge package in a folder of its own, unless it is
# there, and prints the folder of its programs.
install_conda() (
    local prefix=$CACHE/conda/${1//=/-}
    mkdir -p "$CACHE/conda"
    exec {guard}>"$CACHE/conda/lock"
    flock "$guard"
    if [[ ! -e $prefix/installed ]]; then
        command -v micromamba >/dev/null ||
            fail "$1 comes from conda-forge, which needs micromamba on PATH: install micromamba"
        rm -rf "$prefix"
        quietly micromamba create -y -p "$prefix" --override-channels -c conda-forge "$@" || exit
        touch "$prefix/installed"
    fi
    echo "$prefix/bin"
)

# use_conda SPEC [OPTION...]: the same, and puts its programs first on PATH.
use_conda() {
    local folder
    folder=$(install_conda "$@") || return
    PATH=$folder:$PATH
}

# install_pip LIST: installs a list of PyPI's packages in an environment of its own, unless it is
# there, and prints the folder of its programs.
install_pip() (
    local specs prefix
    mapfile -t specs < <(listed "$1")
    prefix=$CACHE/pip/$1-$(cksum <<<"${specs[*]}" | cut -d ' ' -f 1)
    mkdir -p "$CACHE/pip"
    exec {guard}>"$prefix.lock"
    flock "$guard"
    if [[ ! -e $prefix/installed ]]; then
        quietly /usr/bin/python3 -m venv --clear --without-pip "$prefix" &&
            quietly /usr/bin/python3 -m pip --python "$prefix/bin/python" install "${specs[@]}" || exit
        touch "$prefix/installed"
    fi
    echo "$prefix/bin"
)

# Debian's Go is older than gRPC's Go library allows.
use_go() {
    local version
    version=$(go env GOVERSION 2>/dev/null) || true
    printf '%s\n' go1.26 "$version" | sort -VC || use_conda go-nocgo
}

# build_project KIND [TARGET...]: builds in build/KIND, quietly. Only "release" does without the
# packages of test.txt.
build_project() (
    local kind=$1 folder=$ROOT/build/$1 options
    local checked=(-DSIDELOCK_WERROR=ON -DCMAKE_BUILD_TYPE=Debug "-DCMAKE_C_FLAGS_DEBUG=-g1 -O1")
    shift
    case $kind in
    release) options=(-DBUILD_TESTING=OFF) ;;
    bench) options=() ;;
    asan) options=("${checked[@]}" "-DSIDELOCK_SANITIZE=address,undefined") ;;
    tsan) options=("${checked[@]}" -DSIDELOCK_SANITIZE=thread) ;;
    *) fail "no such kind of build: $kind" ;;
    esac
    mkdir -p "$folder"
    exec {guard}>"$folder/lock"
    flock "$guard"
    quietly cmake -S "$ROOT" -B "$folder" -G Ninja "${options[@]}" &&
        quietly cmake --build "$folder" --target "${@:-all}"
)
