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
    command -v valgrind >/dev/null || packages+=(valgrind)
    command -v gdb >/dev/null || packages+=(gdb)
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

# conda_prefix VARIABLE FOLDER FILE ARGUMENT...: unless VARIABLE names a prefix already, installs one
# from conda-forge in target/FOLDER and exports its path. Returns 1 if that would need micromamba.
conda_prefix() {
    local variable=$1 prefix=${!1:-$PWD/target/$2} file=$3
    shift 3
    if [[ ! -f $prefix/$file ]]; then
        [[ -z ${!variable:-} ]] || fail "$variable is $prefix, which has no $file"
        command -v micromamba >/dev/null || return 1
        if ! micromamba create --quiet --yes --prefix "$prefix" --override-channels \
            --channel conda-forge "$@"; then
            rm -rf "$prefix"
            fail "cannot install $* from conda-forge"
        fi
    fi
    export "$variable=$(realpath "$prefix")"
}

rocm_advice() {
    echo "install micromamba, or set AQLGRAPH_TEST_ROCM to a prefix with conda-forge's" \
        "rocr-runtime and hip-runtime-amd 6.3.3"
}

# Installs what the simulated driver runs: ROCr, and AMD's HIP to compare with.
install_rocm() {
    conda_prefix AQLGRAPH_TEST_ROCM rocm-6.3.3 lib/libamdhip64.so.6 \
        rocr-runtime=6.3.3 hip-runtime-amd=6.3.3
}

install_device_libs() {
    conda_prefix AQLGRAPH_TEST_DEVICE_LIBS rocm-device-libs-6.4.3 lib/amdgcn/bitcode/ocml.bc \
        --no-deps rocm-device-libs=6.4.3
}

gpu_llvm_advice() {
    echo "install micromamba, or set AQLGRAPH_TEST_GPU_LLVM to a prefix with LLVM 22, its clang and lld"
}

# Installs a clang that compiles for every GPU, and rightly. It stays off PATH, so that the other
# tests keep the system's.
install_gpu_llvm() {
    conda_prefix AQLGRAPH_TEST_GPU_LLVM llvm-22 bin/opt \
        clang-22=22.1.0 clang-tools=22.1.0 lld=22.1.0 llvm-tools=22.1 || return
    [[ -e $AQLGRAPH_TEST_GPU_LLVM/bin/clang ]] || ln -s clang-22 "$AQLGRAPH_TEST_GPU_LLVM/bin/clang"
}

# The tests' code objects include generic targets, which came with clang 19.
install_gpu_clang() {
    [[ -n ${AQLGRAPH_CLANG:-} ]] || { command -v clang-19 && command -v lld-19; } >/dev/null ||
        apt_install "clang and lld 19, and name that clang in AQLGRAPH_CLANG" clang-19 lld-19
}

# Installs what benches/kernels compares with, and exports the clang that builds all of it.
install_kernel_peers() {
    export AQLGRAPH_CLANG=${AQLGRAPH_CLANG:-clang-19}
    printf '#include <%s>\n' omp.h CL/cl.h | "$AQLGRAPH_CLANG" -fopenmp -E -x c - &>/dev/null &&
        has_llvm && [[ -f ${OCL_ICD_VENDORS:-/etc/OpenCL/vendors}/pocl.icd ]] && return
    apt_install "clang with lld, opt and OpenMP, and PoCL with OpenCL's headers" \
        clang-19 lld-19 llvm-19 libomp-19-dev pocl-opencl-icd ocl-icd-opencl-dev
}
