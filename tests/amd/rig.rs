//! An AMD device on the simulated driver, with its test kernels and what does their work.

use std::ffi::{CStr, c_char};
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use aqlgraph::aql::{Body, KernelDispatch, Packet};
use aqlgraph::{Buffer, Config, Device, Graph, Grid, Kernel, KernelNode, Module, Result, Stream};
use libloading::os::unix::Library;

use crate::harness::{self, SimulatedDriver};

pub type Add = (&'static mut [u32], u32, u32);
pub type Mix = (&'static mut [u32], &'static [u32], u32, u32);

/// `note` raises these instead of completing.
pub const QUEUE_ERROR: u32 = u32::MAX;
pub const MEMORY_FAULT: u32 = u32::MAX - 1;
/// `note` takes as many microseconds as its id has above this.
pub const SLOW: u32 = 1 << 30;

static NOTES: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// Like [`harness::inside`], with the hook and a packet log. Unless `variables` say otherwise, a
/// load or a store of the host's in the GPU's memory is a crash.
pub fn simulate(variables: &[(&str, &str)]) -> Option<()> {
    let (hook, folder) = (SimulatedDriver::get()?.file("libhook.so"), tempfile::tempdir().unwrap());
    let log = folder.path().join("packets");
    let defaults = [
        ("MOCK_KFD_HOOK", hook.to_str().unwrap()),
        ("MOCK_KFD_LOG", log.to_str().unwrap()),
        ("MOCK_KFD_SMALL_BAR", "1"),
    ];
    harness::inside(&[&defaults, variables].concat())?;
    // SAFETY: it is our own hook, and that is the function's type.
    unsafe {
        let hook = Box::leak(Box::new(Library::new(&hook).unwrap()));
        hook.get::<extern "C" fn(Handler)>("hook_on_kernel").unwrap()(on_kernel);
    }
    Some(())
}

/// One of the simulated driver's controls.
///
/// # Safety
/// `F` is its type.
pub unsafe fn control<F: Copy>(name: &str) -> F {
    // SAFETY: the caller's promise; and the driver is never unloaded.
    unsafe { *Library::this().get::<F>(name).unwrap() }
}

/// Where ROCr says that an allocation is.
#[derive(Debug, PartialEq, Eq)]
pub struct Placement {
    pub is_on_gpu: bool,
    pub is_coarse: bool,
}

pub fn placement(address: usize) -> Placement {
    type PointerInfo = extern "C" fn(usize, *mut [u64; 7], usize, usize, usize) -> u32;
    type AgentInfo = extern "C" fn(u64, u32, *mut u32) -> u32;
    const DEVICE_TYPE: u32 = 17;
    // `hsa_amd_pointer_info_t` begins with its size, and ends with the owner and the pool's flags.
    let (mut info, mut device_type) = ([56, 0, 0, 0, 0, 0, 0], 0);
    // SAFETY: ROCr is open, and those are its functions' types.
    unsafe {
        let rocr = Library::new("libhsa-runtime64.so.1").unwrap();
        assert_eq!(
            rocr.get::<PointerInfo>("hsa_amd_pointer_info").unwrap()(address, &mut info, 0, 0, 0),
            0
        );
        assert_eq!(
            rocr.get::<AgentInfo>("hsa_agent_get_info").unwrap()(
                info[5],
                DEVICE_TYPE,
                &mut device_type
            ),
            0
        );
    }
    Placement { is_on_gpu: device_type == 1, is_coarse: info[6] & 4 != 0 }
}

/// Runs `body` while the GPU stands still.
pub fn paused<T>(body: impl FnOnce() -> T) -> T {
    // SAFETY: that is its type.
    let pause: extern "C" fn(i32) = unsafe { control("mock_kfd_pause") };
    pause(1);
    let result = body();
    pause(0);
    result
}

/// Runs a test that counts the packets of open work. An idle device closes its streams, so a thread
/// that loses its core for 50 ms sees one more, and may try again.
pub fn undisturbed(test: fn() -> Result<()>) -> Result<()> {
    let attempt = || {
        notes();
        test()
    };
    (0..3).find_map(|_| std::panic::catch_unwind(attempt).ok()).unwrap_or_else(attempt)
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(30), "it never came true");
        std::thread::sleep(Duration::from_millis(1));
    }
}

type Handler = unsafe extern "C" fn(u32, *const c_char, *const [u8; 64]);

/// The argument at `offset`.
///
/// # Safety
/// The dispatch has a `T` there.
unsafe fn arg<T>(dispatch: &KernelDispatch, offset: u64) -> T {
    // SAFETY: the caller's promise.
    unsafe { ((dispatch.kernarg + offset) as *const T).read() }
}

pub fn mixed(out: u32, input: u32, salt: u32) -> u32 {
    out.wrapping_mul(31).wrapping_add(input ^ salt)
}

unsafe extern "C" fn on_kernel(_: u32, symbol: *const c_char, packet: *const [u8; 64]) {
    // SAFETY: the hook passes a name and a dispatch, whose arguments are those of that kernel.
    unsafe {
        let Ok(Body::KernelDispatch(d)) = Packet::from_bytes(*packet).body() else { panic!() };
        assert_eq!(d.tag, 0, "that word is reserved, and profilers read it");
        let items = |count: u32| 0..count.min(d.grid[0]) as usize;
        match CStr::from_ptr(symbol).to_str().unwrap() {
            "note.kd" => note(arg(&d, 0)),
            "add.kd" => {
                let data: *mut u32 = arg(&d, 0);
                items(arg(&d, 8))
                    .for_each(|i| *data.add(i) = (*data.add(i)).wrapping_add(arg(&d, 12)));
            }
            "mix.kd" => {
                let (out, input): (*mut u32, *const u32) = (arg(&d, 0), arg(&d, 8));
                items(arg(&d, 16))
                    .for_each(|i| *out.add(i) = mixed(*out.add(i), *input.add(i), arg(&d, 20)));
            }
            "takes_heap.kd" => *arg::<*mut u64>(&d, 0) = arg(&d, 8 + 96),
            "positions.kd" => {
                let (out, groups, size): (*mut u32, u32, u16) =
                    (arg(&d, 0), arg(&d, 8), arg(&d, 8 + 12));
                let value = |i: usize| groups * 1_000_000 + (i ^ (usize::from(size) - 1)) as u32;
                items(u32::MAX).for_each(|i| *out.add(i) = value(i));
            }
            _ => {}
        }
    }
}

fn note(id: u32) {
    // SAFETY: those are the controls' types.
    unsafe {
        match id {
            QUEUE_ERROR => control::<extern "C" fn(u32)>("mock_kfd_queue_error")(0x4000_0000),
            MEMORY_FAULT => control::<extern "C" fn(u64)>("mock_kfd_memory_fault")(0xdead_0000),
            SLOW.. => std::thread::sleep(Duration::from_micros((id - SLOW).into())),
            _ => NOTES.lock().unwrap().push(id),
        }
    }
}

/// The ids of the `note` kernels that have run since the last call, in order.
pub fn notes() -> Vec<u32> {
    std::mem::take(&mut NOTES.lock().unwrap())
}

pub fn compile(flags: &[&str]) -> Vec<u8> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/amd/kernels.hip");
    harness::compile_for_gpu(&source, flags)
}

pub fn processor(device: &Device) -> &str {
    aqlgraph::raw::properties(device).target.split(':').next().unwrap()
}

pub struct Rig {
    pub device: Device,
    pub stream: Stream,
    pub module: Module,
    pub note: Kernel<(u32,)>,
    pub add: Kernel<Add>,
    pub mix: Kernel<Mix>,
}

impl Rig {
    pub fn new() -> Result<Self> {
        Self::with(Config::new())
    }

    pub fn with(config: Config) -> Result<Self> {
        let device = Device::amd_with(0, config)?;
        let code = compile(&[&format!("--offload-arch={}", processor(&device))]);
        Self::of(device, &code)
    }

    pub fn of(device: Device, code: &[u8]) -> Result<Self> {
        // SAFETY: the kernels are ours, and the checks keep them within their buffers.
        unsafe {
            let module = device.load(code)?;
            Ok(Self {
                stream: device.stream()?,
                note: module.kernel("note", |_, _| true)?,
                add: module.kernel::<Add>("add", |_, (data, n, _)| n as usize <= data.len)?,
                mix: module
                    .kernel::<Mix>("mix", |_, (a, b, n, _)| n as usize <= a.len.min(b.len))?,
                module,
                device,
            })
        }
    }

    pub fn graph(&self) -> Graph {
        Graph::new(&self.device)
    }

    pub fn note(&self, graph: &mut Graph, id: u32) -> Result<KernelNode<(u32,)>> {
        graph.kernel(&self.note, Grid::single(), (id,))
    }

    pub fn add(
        &self,
        graph: &mut Graph,
        data: &Buffer<u32>,
        amount: u32,
    ) -> Result<KernelNode<Add>> {
        graph.kernel(&self.add, over(data), (data.whole(), data.len() as u32, amount))
    }

    /// `note` kernels with ids from 0, each after the one before.
    pub fn chain(&self, len: u32) -> Result<Graph> {
        let (mut graph, mut last) = (self.graph(), None);
        for id in 0..len {
            let node = self.note(&mut graph, id)?;
            last.replace(node).map(|last| graph.add_edge(last, node)).transpose()?;
        }
        Ok(graph)
    }

    /// A root with id 0, `note` kernels with the ids in `branches`, and a sink with id 1.
    pub fn fan(&self, branches: impl IntoIterator<Item = u32>) -> Result<Graph> {
        let mut graph = self.graph();
        let (root, sink) = (self.note(&mut graph, 0)?, self.note(&mut graph, 1)?);
        for id in branches {
            let branch = self.note(&mut graph, id)?;
            graph.add_edge(root, branch)?;
            graph.add_edge(branch, sink)?;
        }
        Ok(graph)
    }
}

pub fn over(data: &Buffer<u32>) -> Grid {
    Grid::groups(data.len().div_ceil(64), 64)
}

/// A test that runs in a process of its own on the simulated driver, with these variables set.
macro_rules! gpu_test {
    ($name:ident $([$($variable:literal = $value:literal),*])?, $body:expr) => {
        #[test]
        fn $name() -> aqlgraph::Result<()> {
            match $crate::rig::simulate(&[$($(($variable, $value)),*)?]) {
                Some(()) => $body,
                None => Ok(()),
            }
        }
    };
}
pub(crate) use gpu_test;
