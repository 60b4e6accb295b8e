//! The architecture that the CPU device shows to device code.
//!
//! Libraries look a table up twice: in kernels by the compiler's macros, and on the host by
//! `gcnArchName`. Both must name one architecture that they know. gfx90c is the only one with waves
//! of 64 for which rocPRIM and ggml both have tables, and neither has assembly of its own.

/// What the HIP library gives as the CPU device's `gcnArchName`.
pub const ARCHITECTURE: &str = "gfx90c";

/// The GPU whose code is retargeted to the CPU. It is gfx90c with dot products.
pub const STAND_IN: &str = "--offload-arch=gfx906";

/// The flags for the CPU's pass over a source.
pub fn flags() -> Vec<String> {
    let mut flags = Vec::from([STAND_IN, "-U__gfx906__", "-D__AQLGRAPH_CPU__"].map(String::from));
    flags.push(format!("-D__{ARCHITECTURE}__"));
    for name in ["__amdgcn_processor__", "__amdgcn_target_id__"] {
        flags.extend([format!("-U{name}"), format!("-D{name}=\"{ARCHITECTURE}\"")]);
    }
    // A GPU's `long double` is a `double`, so the host would lay a struct out differently.
    let for_front_end = ["-mlong-double-80", "-target-feature", "+dot8-insts"];
    flags.extend(for_front_end.into_iter().flat_map(|flag| ["-Xclang", flag]).map(String::from));
    flags
}
