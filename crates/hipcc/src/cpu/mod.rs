//! Turns a source's device code into a shared object for the CPU.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};

pub const FRONT_END_FLAGS: &[&str] =
    &["-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-S"];

#[expect(dead_code, reason = "kernels are not compiled yet")]
pub struct Job<'a> {
    pub clang: &'a Path,
    pub opt: &'a Path,
    pub ir: &'a Path,
    pub output: &'a Path,
    pub scratch: &'a Path,
    pub flags: &'a [OsString],
}

pub fn build(job: &Job) -> Result<()> {
    let ir = std::fs::read_to_string(job.ir)?;
    ensure!(!ir.contains("amdgpu_kernel"), "kernels cannot be compiled for the CPU yet");
    Ok(std::fs::write(job.output, [])?)
}
