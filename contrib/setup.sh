# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# Sourced by quickstart, check, build-deb and build-wheel: installs what is missing, and builds.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
deps=$top/build-deps
# shellcheck disable=SC2034 # for the scripts that source this
build_packages=(build-essential autoconf automake libtool help2man pkg-config libltdl-dev libhwloc-dev)
# shellcheck disable=SC2034
wheel_tools=(auditwheel build hatchling patchelf wheel)
configure_arguments=()
# Libtool starts a shell for every file, and dash starts in half the time of bash.
export CONFIG_SHELL=${CONFIG_SHELL:-/bin/sh}

say() {
    printf '==> %s\n' "$*"
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# Said before anything is installed; configure would only call the path "unsafe".
[[ $top != *[[:space:]\\\"\#\$\&\'\`]* ]] ||
    die "Autotools cannot build in '$top'; move it to a path without spaces, quotes, \\, #, \$ or &"

# quietly LOG COMMAND...: shows the end of the command's output only if it fails.
quietly() {
    mkdir -p "$(dirname "$1")"
    "${@:2}" >"$1" 2>&1 || {
        tail -n 40 "$1" >&2
        die "'${*:2}' failed; its whole output is in $1"
    }
}

apt_as_root() {
    local sudo=()
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || die "installing packages needs root or sudo"
        sudo=(sudo)
    fi
    quietly "$deps/apt.log" "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -y "$@"
}

# install_packages PACKAGE...: one whose name ends in ? is left out if this release lacks it.
install_packages() {
    local package missing=() wanted=()
    if ! command -v apt-get >/dev/null; then
        say "This is not Debian or Ubuntu, so these are taken to be installed: ${*%\?}"
        return
    fi
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "${package%\?}" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "Looking for the missing packages: ${missing[*]%\?}"
    apt_as_root update
    for package in "${missing[@]}"; do
        if [[ $package != *\? ]] || apt-cache show "${package%\?}" 2>/dev/null | grep '^Filename' >/dev/null; then
            wanted+=("${package%\?}")
        fi
    done
    [ ${#wanted[@]} -gt 0 ] || return 0
    say "Installing ${wanted[*]}"
    apt_as_root install --no-install-recommends "${wanted[@]}"
}

# pip_install FOLDER REQUIREMENT...: into build-deps/FOLDER, once.
pip_install() {
    [ ! -e "$deps/$1/complete" ] || return 0
    python3 -m pip --version >/dev/null 2>&1 || install_packages python3-pip ca-certificates
    say "Installing ${*:2} from PyPI into $deps/$1"
    quietly "$deps/pip.log" python3 -m pip install --upgrade --target "$deps/$1" "${@:2}"
    touch "$deps/$1/complete"
}

# pip_install_programs FOLDER REQUIREMENT...: the same for wheels whose files belong in bin/, lib/
# and include/, which only a virtual environment gets whole.
pip_install_programs() {
    [ ! -e "$deps/$1/complete" ] || return 0
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv ca-certificates
    say "Installing ${*:2} from PyPI into $deps/$1"
    quietly "$deps/pip.log" python3 -m venv --clear "$deps/$1"
    quietly "$deps/pip.log" "$deps/$1/bin/python" -m pip install "${@:2}"
    touch "$deps/$1/complete"
}

# conda_install FOLDER PACKAGE...: likewise from conda-forge. False if there is no client for it.
conda_install() {
    local client
    [ ! -e "$deps/$1/complete" ] || return 0
    client=$(command -v micromamba || command -v mamba || command -v conda) || {
        say "Without micromamba, mamba or conda, the tests that need ${*:2} are skipped"
        return 1
    }
    say "Installing ${*:2} from conda-forge into $deps/$1"
    rm -rf "${deps:?}/$1"
    quietly "$deps/conda.log" "$client" create -y -p "$deps/$1" --override-channels \
        -c conda-forge "${@:2}"
    touch "$deps/$1/complete"
}

# Without a CUDA toolkit, NVIDIA's runtime wheel has the one header that is needed.
provide_cuda_header() {
    local root nvcc
    nvcc=$(command -v nvcc || true)
    for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" "${nvcc%/bin/nvcc}" /usr/local/cuda /opt/cuda /usr; do
        if grep -qs '^#define CUDA_VERSION \(1[2-9]\|[2-9][0-9]\)[0-9]\{3\}' "$root/include/cuda.h"; then
            return
        fi
    done
    pip_install cuda nvidia-cuda-runtime-cu12
    configure_arguments+=("--with-cuda=$deps/cuda/nvidia/cuda_runtime")
}

# show_summary LOG: what configure said that it will build.
show_summary() {
    sed -n '/ will be installed in /,/^  man pages /p' "$1" | tail -n +3
}

provide_configure() {
    [ -x "$top/configure" ] || quietly "$deps/autogen.log" "$top/autogen.sh"
}

# configure_in FOLDER: with `configure_arguments`, and stays there.
configure_in() {
    mkdir -p "$1"
    cd "$1" || exit
    provide_configure
    quietly "$1/configure.log" "$top/configure" "${configure_arguments[@]}"
}

# build_in FOLDER: likewise, and builds.
build_in() {
    say "Building in $1"
    configure_in "$1"
    show_summary "$1/configure.log"
    quietly "$1/make.log" make -j"$(nproc)"
}
