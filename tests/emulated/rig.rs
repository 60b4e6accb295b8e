//! An AMD device, and the kernels of `kernels.hip`.

use std::path::Path;

use aqlgraph::{Device, Kernel, Module, Result, Signature, Stream};

use crate::harness;

pub struct Rig {
    pub device: Device,
    pub stream: Stream,
    module: Module,
}

/// The kernels, for gfx90a.
pub fn code() -> Vec<u8> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/emulated/kernels.hip");
    harness::compile_for_gpu(&source, &["--offload-arch=gfx90a"])
}

impl Rig {
    /// `None` in the process that has started the test again on an emulated gfx90a.
    pub fn start(variables: &[(&str, &str)]) -> Option<Self> {
        harness::on_emulator("gfx90a", variables).map(|_| Self::new(0, &code()).unwrap())
    }

    pub fn new(gpu: usize, code: &[u8]) -> Result<Self> {
        let device = Device::amd(gpu)?;
        Ok(Self { stream: device.stream()?, module: device.load(code)?, device })
    }

    pub fn kernel<S: Signature>(&self, name: &str) -> Kernel<S> {
        // SAFETY: the emulator stops a kernel at any address that is not the GPU's, and the tests
        // give it none that is somebody else's.
        unsafe { self.module.kernel(name, |_, _| true).unwrap() }
    }
}

/// Waits until the GPU has run all its packets, without adding one.
pub fn drain() {
    let process = libloading::os::unix::Library::this();
    // SAFETY: that is the type of the simulated driver's control.
    unsafe { process.get::<extern "C" fn()>("mock_kfd_drain").unwrap()() }
}
