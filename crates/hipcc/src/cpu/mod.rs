//! Turns a source's device code into a shared object for the CPU.
//!
//! Clang's IR for a GPU is retargeted, joined with the support code and inlined. Each kernel is
//! then given a way to run its work-items, and an entry in the object's descriptor.

mod analysis;
mod choice;
mod descriptor;
mod effects;
mod entry;
mod exports;
mod flatten;
mod ir;
mod lenient;
mod link;
mod lockstep;
mod loops;
mod place;
mod refuse;
mod retarget;
mod schedule;
mod spins;
mod tools;
mod typed;
mod waves;

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use self::exports::Exports;
use self::ir::Module;
use self::tools::Tools;

/// They ask for IR that is fit to be optimised, but has not been for a GPU.
pub const FRONT_END_FLAGS: &[&str] = &[
    "-O2",
    "-Xclang",
    "-disable-llvm-passes",
    "-Xclang",
    "-disable-lifetime-markers",
    "-fdiscard-value-names",
    "-emit-llvm",
    "-S",
];

pub struct Job<'a> {
    pub clang: &'a Path,
    pub opt: &'a Path,
    /// Written with [`FRONT_END_FLAGS`].
    pub ir: &'a Path,
    /// Left empty if the source has no kernels and no variables, unless it is a module.
    pub output: &'a Path,
    /// The program loads it by itself, and expects that to work whatever it holds.
    pub is_module: bool,
    pub scratch: &'a Path,
    /// The user's flags that tune code.
    pub flags: &'a [OsString],
    /// Each kernel's schedule is to be printed, with the reason for it.
    pub reports_schedules: bool,
}

pub fn build(job: &Job) -> Result<()> {
    let mut source =
        Module::parse(&fs::read_to_string(job.ir)?).context("in clang's device code")?;
    source.resolve_aliases();
    let exports = Exports::of(&source)?;
    if exports.is_empty() && !job.is_module {
        return Ok(fs::write(job.output, [])?);
    }
    refuse::shared_addresses(&source, &exports)?;
    refuse::packed_int128(&source)?;
    refuse::short_addresses(&source, &exports)?;

    let tools = Tools::new(job);
    let support = tools.support(link::needs_math(&source))?;
    let mut module = retarget::retarget(source.clone(), &exports);
    lenient::define(&mut module);
    support.link_library(&mut module)?;
    flatten::join_back_edges(&mut module);
    let mut module = tools.inline(&module)?;
    refuse::unresolved(&module, &source, &exports)?;

    let flat = flatten::flatten(&mut module, &tools)?;
    let entries = schedule::add_entries(&mut module, &flat, &exports, tools.optimizes())?;
    for (kernel, entry) in exports.kernels.iter().zip(&entries).filter(|_| job.reports_schedules) {
        eprintln!("{}: {}", exports::readable(&kernel.symbol), entry.schedule);
    }
    descriptor::add(&mut module, &exports, &entries)?;
    support.link_primitives(&mut module);
    tools.compile(&module)
}
