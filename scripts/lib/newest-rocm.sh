# shellcheck shell=bash
# Debian's newest ROCr and HIP, unpacked beside the system. Source it after install.sh.
# Debian drops old versions from where these are, so CI cannot rely on them.

# unpack_from_experimental FOLDER PACKAGE...: the packages and all that they need, with an apt state
# of their own.
unpack_from_experimental() {
    local root=$1 state=$1/apt mirror package
    shift
    # shellcheck disable=SC2016 # apt expands this.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [[ -n $mirror ]] || fail "apt knows no mirror of Debian's: run this on Debian, after apt-get update"
    mkdir -p "$state"/{lists,archives}/partial
    touch "$state/status"
    printf "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror %s main\n" \
        sid experimental >"$state/sources.list"
    local apt=(apt-get -qq -y -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
        -o Acquire::Languages=none -o APT::Sandbox::User=root -o Debug::NoLocking=1)
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends -t experimental "$@"
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$root"
    done
    dpkg-deb --field "$state"/archives/libhsa-runtime64-1_*.deb Version >"$root/version"
    rm -rf "$state"
}

# Exports AQLGRAPH_TEST_NEWER_ROCM, a folder with these in it:
#   rocr/    ROCr alone, for LD_LIBRARY_PATH
#   lib/     ROCr, and AMD's HIP under the name of ours
#   run      Starts a program with the newer C library that they need
#   version  ROCr's
# Delete target/rocm-newest to look for a newer one.
install_newest_rocm() {
    export AQLGRAPH_TEST_NEWER_ROCM=${AQLGRAPH_TEST_NEWER_ROCM:-$PWD/target/rocm-newest}
    local root=$AQLGRAPH_TEST_NEWER_ROCM
    [[ ! -x $root/run ]] || return 0
    [[ $root == "$PWD/target/rocm-newest" ]] || fail "AQLGRAPH_TEST_NEWER_ROCM is $root, which has no run"
    rm -rf "$root"
    unpack_from_experimental "$root" libhsa-runtime64-1 libamdhip64-7

    local system=$root/usr/lib/x86_64-linux-gnu
    mkdir "$root"/{rocr,lib}
    mv "$system"/libhsa-runtime64.so.* "$root/rocr"
    ln -s ../rocr/libhsa-runtime64.so.1 "$root/lib"
    ln -s "$system/libamdhip64.so.7" "$root/lib/libamdhip64.so.6"
    # shellcheck disable=SC2016 # The script expands these.
    printf '#!/bin/bash\nexec %q --library-path "${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}"%q "$@"\n' \
        "$system/ld-linux-x86-64.so.2" "$system" >"$root/run"
    chmod +x "$root/run"
}
