# For the scripts that take their dependencies from conda-forge. Source it in the checkout's root.
# shellcheck shell=bash

conda_program() { command -v micromamba || command -v mamba || command -v conda; }

# conda_create PREFIX PACKAGE...   does nothing if it has been done with the same packages
conda_create() {
    local prefix=$1 program
    shift
    [[ -e $prefix/installed && $(<"$prefix/installed") == "$*" ]] && return
    if ! program=$(conda_program); then
        echo "${0##*/}: this needs micromamba, mamba or conda on PATH. None of them needs root:" \
            "load your site's module, or install Miniforge." >&2
        return 1
    fi
    echo "${0##*/}: installing from conda-forge into $prefix/" >&2
    rm -rf "$prefix"
    "$program" create --quiet --yes --prefix "$(realpath -m "$prefix")" --override-channels \
        --channel conda-forge "$@" >/dev/null
    echo "$*" >"$prefix/installed"
}

# conda_create_toolchain PREFIX [PACKAGE...]   packaging/environment.yml, for this processor
conda_create_toolchain() {
    local platform packages
    platform=linux-$(uname -m)
    mapfile -t packages < <(sed -n "/^dependencies:/,\$ { s/linux-64/${platform/x86_64/64}/; s/^  - //p; }" \
        packaging/environment.yml)
    conda_create "$1" "${packages[@]}" "${@:2}"
}

# conda_use_toolchain PREFIX   does nothing if there is none
conda_use_toolchain() {
    [[ -e $1/installed ]] || return 0
    local prefix compiler
    prefix=$(realpath "$1")
    compiler=$prefix/bin/$(uname -m | sed s/ppc64le/powerpc64le/)-conda-linux-gnu
    export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix CC=$compiler-gcc CXX=$compiler-g++
}
