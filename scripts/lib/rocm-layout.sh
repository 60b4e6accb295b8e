# shellcheck shell=bash
# The part of scripts/install that lays a prefix out as ROCm is, under lib/aqlgraph/rocm. It is links,
# but for hipBLAS, which stands for AMD's own and so must be seen nowhere else.

# link TARGET NAME
link() {
    mkdir -p "${2%/*}"
    [[ $(readlink "$2") == "$1" ]] || ln -sfT "$1" "$2"
}

# install_rocm_layout CHECKOUT BUILT PREFIX, with `put` of scripts/install.
install_rocm_layout() {
    local root=$1 built=$2 libraries=$3/lib/aqlgraph rocm=$3/lib/aqlgraph/rocm name version
    put 644 "$root/crates/hip/activate" "$libraries/activate"
    put 755 "$built/libhiprtc.so" "$libraries/libhiprtc.so.6"
    link libhiprtc.so.6 "$libraries/libhiprtc.so"
    put 755 "$built/libhipblas.so" "$rocm/lib/libhipblas.so.2"
    link libhipblas.so.2 "$rocm/lib/libhipblas.so"
    put 644 "$root/crates/hipblas/include/hipblas/hipblas.h" "$rocm/include/hipblas/hipblas.h"

    for name in hipcc hipconfig rocm_agent_enumerator amdclang amdclang++; do
        link ../../../../bin/aqlgraph-hipcc "$rocm/bin/$name"
    done
    for name in clang clang++ clang-cpp amdclang amdclang++; do
        link ../../../../../bin/aqlgraph-hipcc "$rocm/llvm/bin/$name"
    done
    link ../llvm "$rocm/lib/llvm"
    link ../../../../include/aqlgraph/hip "$rocm/include/hip"
    for name in "$libraries"/lib*.so*; do
        link "../../${name##*/}" "$rocm/lib/${name##*/}"
    done
    for name in hip hip-lang hiprtc; do
        link ../../../cmake "$rocm/lib/cmake/$name"
    done
    for name in hipblas rocblas; do
        put 644 "$root/crates/hip/cmake/rocm/$name/$name-config.cmake" \
            "$rocm/lib/cmake/$name/$name-config.cmake"
    done

    # Clang reads the first file, and CMake the second. The third has ROCm's release.
    version=$("$rocm/bin/hipconfig" --version)
    IFS=.- read -r -a version <<<"$version"
    write "$rocm/share/hip/version" "$(printf 'HIP_VERSION_%s=%s\n' MAJOR "${version[0]}" \
        MINOR "${version[1]}" PATCH "${version[2]}")"
    write "$libraries/cmake/hip-version" "${version[0]}.${version[1]}.${version[2]}"
    write "$rocm/.info/version" "${version[0]}.${version[1]}.0"
}

# write FILE TEXT
write() {
    [[ -f $1 && $(<"$1") == "$2" ]] || install -D -m 644 /dev/stdin "$1" <<<"$2"
}
