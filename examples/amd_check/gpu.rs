//! A device with the kernels of `kernels.hip`, and what the checks share.

use std::fmt::Debug;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Result, bail, ensure};
use aqlgraph::raw::{Memory, MemoryKind};
use aqlgraph::{Buffer, Config, Device, Graph, Grid, Kernel, KernelNode, Module, Stream};

use super::compile::Code;

type Add = (&'static mut [u32], u32, u32);
type Mix = (&'static mut [u32], &'static [u32], u32, u32);

pub struct Gpu {
    index: usize,
    pub code: Code,
    pub device: Device,
    pub stream: Stream,
    pub module: Module,
    pub add: Kernel<Add>,
    mix: Kernel<Mix>,
}

impl Gpu {
    pub fn new(index: usize, device: Device, code: Code) -> Result<Self> {
        let module = device.load(&code.image)?;
        // SAFETY: the code is that of kernels.hip, and the checks keep it within its buffers.
        let (add, mix) = unsafe {
            (
                module.kernel::<Add>("add", |_, (data, n, _)| n as usize <= data.len)?,
                module.kernel::<Mix>("mix", |_, (a, b, n, _)| n as usize <= a.len.min(b.len))?,
            )
        };
        Ok(Self { index, code, stream: device.stream()?, device, module, add, mix })
    }

    /// Another device on the same GPU.
    pub fn reopen(&self, config: Config) -> Result<Self> {
        Self::new(self.index, Device::amd_with(self.index, config)?, self.code.clone())
    }

    pub fn add(
        &self,
        graph: &mut Graph,
        data: &Buffer<u32>,
        amount: u32,
    ) -> Result<KernelNode<Add>> {
        Ok(graph.kernel(&self.add, over(data), (data.whole(), data.len() as u32, amount))?)
    }

    pub fn mix(
        &self,
        graph: &mut Graph,
        out: &Buffer<u32>,
        input: &Buffer<u32>,
        salt: u32,
    ) -> Result<()> {
        graph.kernel(&self.mix, over(out), (out.whole(), input, out.len() as u32, salt))?;
        Ok(())
    }

    /// Launches a kernel that takes a buffer and a number.
    pub fn run(&self, name: &str, grid: Grid, out: &Buffer<u32>, number: u32) -> Result<()> {
        // SAFETY: each check gives its kernel the grid and the buffer that it was written for.
        let kernel = unsafe { self.module.kernel::<(&mut [u32], u32)>(name, |_, _| true)? };
        Ok(self.stream.kernel(&kernel, grid, (out.whole(), number))?)
    }

    /// A kernel that takes only a number, or the address of a [`Word`].
    pub fn plain(&self, name: &str) -> Result<Kernel<(u64,)>> {
        // SAFETY: a `Word`'s memory is never freed.
        Ok(unsafe { self.module.kernel(name, |_, _| true)? })
    }

    /// Has the GPU set a word when `stream` gets this far.
    pub fn mark(&self, stream: &Stream) -> Result<Word> {
        self.launch_on_word("set_word", stream)
    }

    /// Keeps `stream` busy on the GPU until the word is set.
    pub fn hold(&self, stream: &Stream) -> Result<Word> {
        self.launch_on_word("await_word", stream)
    }

    fn launch_on_word(&self, kernel: &str, stream: &Stream) -> Result<Word> {
        let word = self.word()?;
        stream.kernel(&self.plain(kernel)?, Grid::single(), (word.address(),))?;
        Ok(word)
    }

    pub fn word(&self) -> Result<Word> {
        let memory = Box::leak(Box::new(Memory::new(&self.device, MemoryKind::Pinned, 4, 4)?));
        let word = std::ptr::with_exposed_provenance_mut(memory.address());
        // SAFETY: it is the host's memory, is never freed, and is used only atomically.
        Ok(Word(unsafe { AtomicU32::from_ptr(word) }))
    }
}

/// A flag between the host and a running kernel. It is set when dropped, so that a check that fails
/// leaves no kernel waiting.
pub struct Word(&'static AtomicU32);

impl Word {
    pub fn address(&self) -> u64 {
        self.0.as_ptr().addr() as u64
    }

    pub fn set(&self) {
        // Release: with the load in `await_word`.
        self.0.store(1, Ordering::Release);
    }

    pub fn is_set(&self) -> bool {
        // Acquire: with the store in `set_word`.
        self.0.load(Ordering::Acquire) != 0
    }
}

impl Drop for Word {
    fn drop(&mut self) {
        self.set();
    }
}

pub fn over(data: &Buffer<u32>) -> Grid {
    Grid::groups(data.len().div_ceil(256), 256)
}

pub fn compare<T: PartialEq + Debug>(found: &[T], expected: &[T]) -> Result<()> {
    ensure!(found.len() == expected.len(), "{} results, not {}", found.len(), expected.len());
    match found.iter().zip(expected).position(|(found, expected)| found != expected) {
        Some(at) => bail!("element {at} is {:?}, not {:?}", found[at], expected[at]),
        None => Ok(()),
    }
}
