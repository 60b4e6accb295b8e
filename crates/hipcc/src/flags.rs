//! What the driver must know about the flags that it only hands on to clang.

/// Lanes pass a shuffle a variable that only one of them has set. Without these, LLVM concludes that
/// all took the branch that sets it.
pub const ALLOW_UNSET_ARGUMENTS: [&str; 2] = ["-Xclang", "-no-enable-noundef-analysis"];

/// The steps that a flag is given to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Everywhere,
    /// Host code, and the link.
    Host,
    /// Device code, for the CPU and for GPUs.
    Device,
    Gpu,
    /// The link alone, where its place among the inputs matters.
    Link,
}

/// Flags whose value is the next argument.
#[rustfmt::skip]
const WITH_VALUE: &[&str] = &[
    "--amdgpu-target", "--config", "--hip-device-lib-path", "--hip-path", "--offload-arch",
    "--param", "--rocm-device-lib-path", "--rocm-path", "--serialize-diagnostics", "--std",
    "--sysroot", "-B", "-D", "-I", "-L", "-MF", "-MJ", "-MQ", "-MT", "-T", "-U", "-Xarch_device",
    "-Xarch_host", "-Xassembler", "-Xclang", "-Xlinker", "-Xoffload-linker", "-Xpreprocessor", "-e",
    "-idirafter", "-imacros", "-include", "-include-pch", "-iprefix", "-iquote", "-isysroot",
    "-isystem", "-ivfsoverlay", "-iwithprefix", "-iwithprefixbefore", "-l", "-mllvm", "-o",
    "-rpath", "-target", "-u", "-x", "-z",
];

#[rustfmt::skip]
const LINK: &[&str] = &[
    "-Xlinker", "-e", "-no-pie", "-nodefaultlibs", "-nostartfiles", "-nostdlib", "-nostdlib++",
    "-pie", "-r", "-rdynamic", "-rpath", "-s", "-shared", "-u", "-z",
];
#[rustfmt::skip]
const LINK_PREFIXES: &[&str] = &[
    "--ld-path=", "--rtlib=", "-L", "-T", "-Wl,", "-fuse-ld=", "-l", "-rtlib=", "-shared-lib",
    "-static-", "-unwindlib=",
];

/// Instrumentation that device code cannot carry, and flags that write files of their own.
#[rustfmt::skip]
const HOST_PREFIXES: &[&str] = &[
    "--coverage", "--serialize-diagnostics", "-MJ", "-Wa,", "-Wp,-M", "-Xassembler",
    "-fcf-protection", "-fcoverage", "-finstrument", "-flto", "-fno-sanitize", "-fprofile",
    "-fsanitize", "-fstack-clash", "-fstack-protector", "-fstack-usage", "-ftest-coverage",
    "-ftime-trace", "-gsplit-dwarf", "-pg",
];

#[rustfmt::skip]
const GPU_PREFIXES: &[&str] = &[
    "--hip-device-lib=", "-Xoffload-linker", "-mamdgpu-", "-mcode-object-version=", "-mcumode",
    "-mno-amdgpu-", "-mno-cumode", "-mno-tgsplit", "-mno-wavefrontsize64", "-mprintf-kind=",
    "-mtgsplit", "-munsafe-fp-atomics", "-mwavefrontsize64", "-nogpulib",
];

pub fn takes_value(flag: &str) -> bool {
    WITH_VALUE.contains(&flag)
}

pub fn scope(flag: &str) -> Scope {
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|start| flag.starts_with(start));
    if LINK.contains(&flag) || starts_with_any(LINK_PREFIXES) {
        Scope::Link
    } else if starts_with_any(HOST_PREFIXES) {
        Scope::Host
    } else if starts_with_any(GPU_PREFIXES) {
        Scope::Gpu
    } else {
        Scope::Everywhere
    }
}

/// Whether a flag matters when device code is turned into the CPU's instructions.
pub fn tunes_code(flag: &str) -> bool {
    #[rustfmt::skip]
    const PREFIXES: &[&str] = &[
        "-O", "-fdebug-", "-ffast-math", "-ffile-prefix-map=", "-ffp-contract=", "-fno-fast-math",
        "-funsafe-math-optimizations", "-g", "-m",
    ];
    !takes_value(flag) && PREFIXES.iter().any(|start| flag.starts_with(start))
}
