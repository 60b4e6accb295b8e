# shellcheck shell=bash
# Installs the tools that the scripts need. Source it from the repository's root.

taskflow_version=4.0.0
compare_dir=$PWD/target/compare

fail() {
    echo "$0: $*" >&2
    exit 1
}

# apt_install WHAT PACKAGE...: without apt, asks the user to install WHAT.
apt_install() {
    command -v apt-get >/dev/null || fail "install $1"
    shift
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -y)
    [[ $EUID -eq 0 ]] || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    "${apt[@]}" install "$@"
}

# Succeeds if aqlgraph-hipcc would find a clang that has lld and opt beside it.
has_llvm() {
    local clang
    for clang in "${AQLGRAPH_CLANG:-clang}" clang-{80..16}; do
        if command -v "$clang" >/dev/null && (($("$clang" -dumpversion | cut -d. -f1) >= 16)); then
            [[ -x $("$clang" -print-prog-name=lld) && -x $("$clang" -print-prog-name=opt) ]]
            return
        fi
    done
    return 1
}

# Installs what the tests of HIP programs compile and run with.
install_hip_tools() {
    local packages=()
    has_llvm || packages+=(clang-19 lld-19 llvm-19)
    command -v c++ >/dev/null || packages+=(g++)
    command -v make >/dev/null || packages+=(make)
    command -v cmake >/dev/null || packages+=(cmake)
    mpicxx --showme:version &>/dev/null || packages+=(libopenmpi-dev openmpi-bin)
    ((${#packages[@]} == 0)) || apt_install "what Debian calls ${packages[*]}" "${packages[@]}"
}

install_onetbb() {
    echo '#include <oneapi/tbb/version.h>' | "${CXX:-c++}" -E -x c++ - >/dev/null 2>&1 ||
        apt_install "a C++20 compiler and oneTBB's headers" g++ libtbb-dev
}

install_taskflow() {
    local prefix=$compare_dir/taskflow-$taskflow_version
    export TASKFLOW_INCLUDE=$prefix/include
    [[ -f $TASKFLOW_INCLUDE/taskflow/taskflow.hpp ]] && return
    command -v micromamba >/dev/null ||
        fail "install micromamba, or set TASKFLOW_INCLUDE to the folder that holds taskflow/taskflow.hpp"
    # Taskflow is only headers, so it needs none of conda's run-time libraries.
    micromamba create --quiet --yes --no-deps --prefix "$prefix" --channel conda-forge \
        "taskflow=$taskflow_version"
}

# Installs what benches/compare builds against, and exports TASKFLOW_INCLUDE.
install_peers() {
    install_onetbb
    [[ -n ${TASKFLOW_INCLUDE:-} ]] || install_taskflow
}
