//! Compiled kernels as files hold them: offload bundles, target ids and AMD's code objects.
//!
//! This is parsing alone. Whatever it returns has been checked against the file's bounds, since
//! the loaders that take it next trust the headers.

pub(crate) mod bundle;
pub(crate) mod compressed;
mod elf;
mod hidden;
mod metadata;
mod target;
#[cfg(all(test, target_os = "linux"))]
mod tests;

pub(crate) use hidden::{Hidden, HiddenArg};
pub(crate) use metadata::{ArgKind, KernelInfo, Role};
pub use target::Target;

use crate::error::{Error, ErrorKind, Result, refuse};
use elf::Elf;

/// Code for one GPU target, of version 4, 5 or 6.
#[derive(Debug)]
pub(crate) struct CodeObject<'a> {
    pub bytes: &'a [u8],
    pub target: Target,
    pub kernels: Vec<KernelInfo>,
}

impl<'a> CodeObject<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self> {
        let elf = Elf::parse(bytes)?;
        elf.check_version()?;
        let metadata = metadata::parse(&elf.metadata_notes()?)?;
        elf.check_descriptors(metadata.kernels.iter().map(|kernel| kernel.symbol.as_str()))?;
        // A processor that is newer than our table still has its name in the metadata.
        let Some(target) = Target::from_elf_flags(elf.flags()).or(metadata.target) else {
            refuse!(InvalidCode, "the code object names no processor");
        };
        Ok(Self { bytes, target, kernels: metadata.kernels })
    }

    /// A copy whose header names the processor of `gpu`, which can run it. ROCr before 6.4 refuses
    /// code for a generic target, although that is the same machine code.
    pub fn labelled_for(&self, gpu: &Target) -> Vec<u8> {
        const MACHINE_AT: usize = 48;
        const GENERIC_VERSION_AT: usize = 51;
        const ABI_VERSION_AT: usize = 8;
        const VERSION_5: u8 = 3;
        let mut bytes = self.bytes.to_vec();
        if let Some(machine) = gpu.machine().filter(|_| self.target.processor() != gpu.processor())
        {
            (bytes[MACHINE_AT], bytes[GENERIC_VERSION_AT]) = (machine, 0);
            // Generic targets are all that version 6 adds.
            bytes[ABI_VERSION_AT] = VERSION_5;
        }
        bytes
    }

    /// Whether the name of any of its symbols, local ones included, begins with `start`.
    pub fn has_symbol_with(&self, start: &str) -> bool {
        Elf::parse(self.bytes).is_ok_and(|elf| elf.has_symbol_with(start))
    }
}

/// The code in a bundle, or a bare code object, that suits `gpu` best.
pub(crate) fn gpu_code<'a>(image: &'a [u8], gpu: &Target) -> Result<CodeObject<'a>> {
    let offers = offers(image)?;
    let fitting = offers.iter().filter_map(|offer| match &offer.device {
        Offered::Gpu(target) => Some((target.fit(gpu)?, target, offer.bytes)),
        _ => None,
    });
    // Of equals, the first wins.
    let Some((_, label, bytes)) = fitting.rev().max_by_key(|(fit, ..)| *fit) else {
        let processor = gpu.processor();
        let mut advice = format!("Rebuild it with `aqlgraph-hipcc --offload-arch={processor}`");
        if offers.iter().any(|offer| matches!(offer.device, Offered::Cpu)) {
            advice += ", or set AQLGRAPH_DEVICE=cpu";
        }
        return Err(no_code(&format!("this GPU ({gpu})"), &offers, &advice));
    };
    let code = CodeObject::parse(bytes)?;
    if code.target.fit(gpu).is_none() {
        refuse!(InvalidCode, "the bundle's entry for {label} holds code for {}", code.target);
    }
    Ok(code)
}

/// The CPU device's shared object in a bundle, or a bare one.
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), allow(dead_code))]
pub(crate) fn host_code(image: &[u8]) -> Result<&[u8]> {
    let offers = offers(image)?;
    match offers.iter().find(|offer| matches!(offer.device, Offered::Cpu)) {
        Some(offer) => Elf::parse(offer.bytes).map(|_| offer.bytes),
        None => {
            let advice = "Rebuild it with `aqlgraph-hipcc`, which always adds code for the CPU";
            Err(no_code("the CPU device", &offers, advice))
        }
    }
}

struct Offer<'a> {
    device: Offered<'a>,
    bytes: &'a [u8],
}

enum Offered<'a> {
    Cpu,
    Gpu(Target),
    /// A bundle entry's id, such as that of SPIR-V.
    Other(&'a str),
}

fn offers(image: &[u8]) -> Result<Vec<Offer<'_>>> {
    if !bundle::is_bundle(image) {
        let elf = Elf::parse(image)?;
        let device = match (elf.is_for_gpu(), Target::from_elf_flags(elf.flags())) {
            (false, _) => Offered::Cpu,
            (true, Some(target)) => Offered::Gpu(target),
            (true, None) => Offered::Gpu(CodeObject::parse(image)?.target),
        };
        return Ok(vec![Offer { device, bytes: image }]);
    }
    let entries = bundle::entries(image)?.into_iter().filter(|entry| !entry.bytes.is_empty());
    let offers = entries.map(|bundle::Entry { id, bytes }| {
        let device = match id.split_once('-') {
            Some(("host", _)) => Offered::Cpu,
            Some(("hip" | "hipv4", target)) => {
                Target::parse(target).map_or(Offered::Other(id), Offered::Gpu)
            }
            _ => Offered::Other(id),
        };
        Offer { device, bytes }
    });
    Ok(offers.collect())
}

fn no_code(wanted: &str, offers: &[Offer], advice: &str) -> Error {
    let names = offers.iter().map(|offer| match &offer.device {
        Offered::Cpu => "the CPU".to_owned(),
        Offered::Gpu(target) => target.to_string(),
        Offered::Other(id) => format!("{id:?}"),
    });
    let has = match names.collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => "nor for any other device".to_owned(),
        names => format!("only for {names}"),
    };
    let message = format!("the program or module has no code for {wanted}, {has}. {advice}");
    Error::new(ErrorKind::NotFound, message)
}
