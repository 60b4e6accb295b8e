//! Target ids, such as `gfx90a:sramecc+:xnack-`, and which code a GPU can run.

use std::fmt;

use crate::error::{Result, refuse};

const FEATURES: [&str; 2] = ["sramecc", "xnack"];

/// Where a code object's `e_flags` hold each feature's two bits.
const FEATURE_SHIFTS: [u32; 2] = [10, 8];

/// The processors by the low byte of `e_flags`, from GFX8, the first that ROCm runs.
#[rustfmt::skip]
const MACHINES: &[(u8, &str)] = &[
    (0x28, "gfx801"), (0x29, "gfx802"), (0x2a, "gfx803"), (0x3c, "gfx805"), (0x2b, "gfx810"),
    (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"), (0x30, "gfx908"),
    (0x31, "gfx909"), (0x3f, "gfx90a"), (0x32, "gfx90c"),
    (0x40, "gfx940"), (0x4b, "gfx941"), (0x4c, "gfx942"), (0x4f, "gfx950"),
    (0x33, "gfx1010"), (0x34, "gfx1011"), (0x35, "gfx1012"), (0x42, "gfx1013"),
    (0x36, "gfx1030"), (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"),
    (0x3e, "gfx1034"), (0x3d, "gfx1035"), (0x45, "gfx1036"),
    (0x41, "gfx1100"), (0x46, "gfx1101"), (0x47, "gfx1102"), (0x44, "gfx1103"),
    (0x43, "gfx1150"), (0x4a, "gfx1151"), (0x55, "gfx1152"), (0x58, "gfx1153"),
    (0x48, "gfx1200"), (0x4e, "gfx1201"),
    (0x51, "gfx9-generic"), (0x5f, "gfx9-4-generic"), (0x52, "gfx10-1-generic"),
    (0x53, "gfx10-3-generic"), (0x54, "gfx11-generic"), (0x59, "gfx12-generic"),
];

/// The generic target whose code `processor` also runs.
fn family(processor: &str) -> Option<&'static str> {
    Some(match processor.strip_prefix("gfx")? {
        "900" | "902" | "904" | "906" | "909" | "90c" => "gfx9-generic",
        "940" | "941" | "942" | "950" => "gfx9-4-generic",
        "1010" | "1011" | "1012" | "1013" => "gfx10-1-generic",
        "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" => "gfx10-3-generic",
        "1100" | "1101" | "1102" | "1103" | "1150" | "1151" | "1152" | "1153" => "gfx11-generic",
        "1200" | "1201" => "gfx12-generic",
        _ => return None,
    })
}

/// An AMD GPU processor, and the features that are on or off.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    processor: String,
    /// By `FEATURES`. `None` means either setting for code, and no such feature for a GPU.
    features: [Option<bool>; 2],
}

/// How closely code suits a GPU that can run it. Greater is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fit {
    is_exact_processor: bool,
    features_fixed: usize,
}

impl Target {
    /// Reads a target id, with or without its triple.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        // Older bundles leave out the triple's empty fourth field.
        let id =
            text.strip_prefix("amdgcn-amd-amdhsa-").map_or(text, |id| id.trim_start_matches('-'));
        let mut parts = id.split(':');
        let processor = parts.next().unwrap_or_default();
        let is_name = |rest: &str| {
            rest.starts_with(|c: char| c.is_ascii_digit())
                && rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        if !processor.strip_prefix("gfx").is_some_and(is_name) {
            refuse!(InvalidArgument, "{text:?} is not a target such as gfx90a:xnack-");
        }
        let mut features = [None; 2];
        for part in parts {
            let name = part.strip_suffix(['+', '-']);
            match FEATURES.iter().position(|&feature| Some(feature) == name) {
                Some(index) if features[index].is_none() => {
                    features[index] = Some(part.ends_with('+'));
                }
                _ => refuse!(
                    InvalidArgument,
                    "{text:?} has the unknown or repeated feature {part:?}"
                ),
            }
        }
        Ok(Self { processor: processor.to_owned(), features })
    }

    pub(super) fn from_elf_flags(flags: u32) -> Option<Self> {
        let (_, processor) = MACHINES.iter().find(|(machine, _)| *machine == flags as u8)?;
        // Two bits: unsupported, either, off, on.
        let features = FEATURE_SHIFTS.map(|shift| flags >> shift & 3);
        let features = features.map(|bits| (bits >= 2).then_some(bits == 3));
        Some(Self { processor: (*processor).to_owned(), features })
    }

    /// The low byte of `e_flags` in code for it.
    pub(super) fn machine(&self) -> Option<u8> {
        MACHINES.iter().find(|(_, name)| *name == self.processor).map(|(machine, _)| *machine)
    }

    /// The name without features, such as `gfx90a`.
    pub fn processor(&self) -> &str {
        &self.processor
    }

    /// Whether it is an MI300 or an MI350.
    pub(crate) fn is_mi300_series(&self) -> bool {
        family(&self.processor) == Some("gfx9-4-generic")
    }

    /// Whether it is one of those, or an MI200.
    pub(crate) fn is_mi200_or_later(&self) -> bool {
        self.processor == "gfx90a" || self.is_mi300_series()
    }

    /// Whether it is of gfx10 or later.
    pub(crate) fn is_rdna(&self) -> bool {
        self.processor.starts_with("gfx1")
    }

    /// `None` if `gpu` cannot run code that was built for this target.
    pub(super) fn fit(&self, gpu: &Self) -> Option<Fit> {
        let is_exact_processor = self.processor == gpu.processor;
        let runs = is_exact_processor || family(&gpu.processor) == Some(self.processor());
        let mut features = self.features.iter().zip(&gpu.features);
        let agrees = features.all(|(code, gpu)| code.is_none() || code == gpu);
        let features_fixed = self.features.iter().flatten().count();
        (runs && agrees).then_some(Fit { is_exact_processor, features_fixed })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, setting) in FEATURES.iter().zip(self.features) {
            if let Some(is_on) = setting {
                write!(f, ":{name}{}", if is_on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}
