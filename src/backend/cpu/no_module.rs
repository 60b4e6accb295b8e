//! Stands for `module` on the platforms for which `aqlgraph-hipcc` makes no code, and without the
//! `modules` feature.

use std::sync::{Arc, Weak};

use super::Cpu;
use crate::backend::LoadedCode;
use crate::error::{Result, refuse};

pub(super) fn check(image: &[u8]) -> Result<()> {
    load(&Weak::new(), image).map(drop)
}

pub(super) fn load(_: &Weak<Cpu>, _: &[u8]) -> Result<Arc<dyn LoadedCode>> {
    refuse!(
        Unsupported,
        "the CPU device loads compiled kernels only on x86-64 Linux, and with the `modules` feature"
    )
}
