//! One of ROCr's GPU agents: what it is, its memory pools, and whether it can still be used.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak, mpsc};
use std::time::Duration;

use bytemuck::Zeroable;

use super::GpuInfo;
use super::rocr::{BLOCKED, Handle, LESS_THAN, Rocr, Status};
use super::service::Service;
use crate::backend::Properties;
use crate::code_object::Target;
use crate::error::{Error, Result, refuse};
use crate::process;
use crate::signal::Signal;
use crate::sync::lock;

/// `hsa_agent_info_t` and `hsa_amd_agent_info_t`.
mod agent {
    pub const PROFILE: u32 = 4;
    pub const WAVEFRONT_SIZE: u32 = 6;
    pub const QUEUES_MAX: u32 = 12;
    pub const QUEUE_MAX_SIZE: u32 = 14;
    pub const DEVICE: u32 = 17;
    pub const COMPUTE_UNIT_COUNT: u32 = 0xA002;
    pub const MAX_CLOCK_FREQUENCY: u32 = 0xA003;
    pub const BDFID: u32 = 0xA006;
    pub const PRODUCT_NAME: u32 = 0xA009;
    pub const MAX_WAVES_PER_CU: u32 = 0xA00A;
    pub const HDP_FLUSH: u32 = 0xA00E;
    pub const DOMAIN: u32 = 0xA00F;
    pub const UUID: u32 = 0xA011;
    pub const MEMORY_AVAILABLE: u32 = 0xA015;
    pub const TIMESTAMP_FREQUENCY: u32 = 0xA016;
    pub const NEAREST_CPU: u32 = 0xA113;
}

/// `hsa_amd_memory_pool_info_t`, and the values of its segment and its flags.
mod pool {
    pub const SEGMENT: u32 = 0;
    pub const FLAGS: u32 = 1;
    pub const SIZE: u32 = 2;
    pub const GLOBAL: u32 = 0;
    pub const GROUP: u32 = 3;
    pub const KERNARG: u32 = 1;
    pub const FINE_GRAINED: u32 = 2;
    pub const COARSE_GRAINED: u32 = 4;
    pub const UNCACHED: u32 = 8;
}

/// `hsa_amd_memory_pool_link_info_t`.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
struct Hop {
    _latency_and_bandwidth: [u32; 4],
    _has_32_bit_atomics: u8,
    has_64_bit_atomics: u8,
    _is_coherent: u8,
    kind: u32,
    _distance: u32,
}

pub(super) struct Gpu {
    pub rocr: &'static Rocr,
    pub agent: Handle,
    /// The nearest CPU.
    pub host: Handle,
    pub info: GpuInfo,
    pub properties: Properties,
    /// `hsa_profile_t`.
    pub profile: u32,
    pub most_queues: usize,
    /// How many the process's devices have. Relaxed, with no partner: it is only a budget.
    pub queues: AtomicUsize,
    pub largest_queue: usize,
    pub device_pool: Handle,
    /// Its own memory again, where it has that with a finer grain.
    pub fine_device_pool: Option<Handle>,
    pub uncached_device_pool: Option<Handle>,
    pub pinned_pool: Handle,
    pub coarse_pinned_pool: Handle,
    pub kernarg_pool: Handle,
    /// Whether the host can map all its memory.
    pub has_large_bar: bool,
    pub is_on_xgmi: bool,
    /// Whether its updates of signals in the host's memory are atomic.
    pub has_atomics: bool,
    /// The address of the register that flushes the host's writes to its memory.
    pub hdp_register: Option<usize>,
    /// After one, the driver runs none of the process's queues on it.
    fault: OnceLock<Error>,
    services: Mutex<Vec<Weak<Service>>>,
    is_unsettled: AtomicBool,
    generation: u32,
}

/// Reads attributes of one agent, and of its pools.
#[derive(Clone, Copy)]
struct Agent(&'static Rocr, Handle);

impl Agent {
    /// # Safety
    /// The attribute fits a `T`, whose values are any bytes.
    unsafe fn get<T: Zeroable>(self, attribute: u32) -> Result<T> {
        // SAFETY: the caller's promise.
        let query =
            |value: *mut T| unsafe { (self.0.hsa_agent_get_info)(self.1, attribute, value.cast()) };
        self.0.get("describe an agent", query)
    }

    /// # Safety
    /// As for `get`.
    unsafe fn of_pool<T: Zeroable>(self, pool: Handle, attribute: u32) -> Result<T> {
        // SAFETY: the caller's promise.
        self.0.get("describe a memory pool", |value: *mut T| unsafe {
            (self.0.hsa_amd_memory_pool_get_info)(pool, attribute, value.cast())
        })
    }

    /// How this agent reaches `pool`.
    ///
    /// # Safety
    /// As for `get`.
    unsafe fn to_pool<T: Zeroable>(self, pool: Handle, attribute: u32) -> Result<T> {
        // SAFETY: the caller's promise.
        self.0.get("describe a link", |value: *mut T| unsafe {
            (self.0.hsa_amd_agent_memory_pool_get_info)(self.1, pool, attribute, value.cast())
        })
    }

    /// Its first pool in `segment` that has exactly these `flags`, if it is a global one.
    fn pool(self, segment: u32, flags: u32) -> Result<Handle> {
        // SAFETY: the visitor is `list`'s own, and both attributes have 32 bits.
        unsafe {
            let iterate =
                |visit, list| (self.0.hsa_amd_agent_iterate_memory_pools)(self.1, visit, list);
            for pool in self.0.list(iterate)? {
                if self.of_pool::<u32>(pool, pool::SEGMENT)? == segment
                    && (segment != pool::GLOBAL || self.of_pool::<u32>(pool, pool::FLAGS)? == flags)
                {
                    return Ok(pool);
                }
            }
        }
        refuse!(Unsupported, "ROCr has no memory pool of segment {segment} with flags {flags}")
    }

    /// Whether it can be given access to `pool`.
    fn can_reach(self, pool: Handle) -> bool {
        const ACCESS: u32 = 0;
        const NEVER_ALLOWED: u32 = 0;
        // SAFETY: the attribute has 32 bits.
        unsafe { self.to_pool::<u32>(pool, ACCESS) }.is_ok_and(|access| access != NEVER_ALLOWED)
    }

    /// The first link on the way to `pool`. There is none between the parts of one chip.
    fn first_hop(self, pool: Handle) -> Result<Option<Hop>> {
        const HOPS: u32 = 1;
        const LINKS: u32 = 2;
        const MOST_HOPS: usize = 16;
        // SAFETY: the count has 32 bits, and there is room for that many links.
        unsafe {
            match self.to_pool::<u32>(pool, HOPS)? as usize {
                1..=MOST_HOPS => Ok(Some(self.to_pool::<[Hop; MOST_HOPS]>(pool, LINKS)?[0])),
                _ => Ok(None),
            }
        }
    }

    fn target(self) -> Result<Target> {
        const NAME_LENGTH: u32 = 0;
        const NAME: u32 = 1;
        let rocr = self.0;
        // SAFETY: the visitor is `list`'s own, and the name gets the room that ROCr asks for.
        unsafe {
            let isas =
                rocr.list(|visit, list| (rocr.hsa_agent_iterate_isas)(self.1, visit, list))?;
            // Any generic one comes later.
            let Some(&isa) = isas.first() else { refuse!(Unsupported, "a GPU has no target") };
            let read = |attribute, to| (rocr.hsa_isa_get_info_alt)(isa, attribute, to);
            let length = rocr.get("name a target", |to: *mut u32| read(NAME_LENGTH, to.cast()))?;
            let mut name = vec![0u8; length as usize + 1];
            rocr.check(read(NAME, name.as_mut_ptr().cast()), "name a target")?;
            Target::parse(&text(&name))
        }
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)).into()
}

impl Gpu {
    pub fn find_all(rocr: &'static Rocr) -> Result<Vec<Self>> {
        const GPU: u32 = 1;
        let mut gpus = Vec::new();
        // SAFETY: the visitor is `list`'s own.
        for handle in rocr.list(|visit, list| unsafe { (rocr.hsa_iterate_agents)(visit, list) })? {
            // SAFETY: the attribute has 32 bits.
            if unsafe { Agent(rocr, handle).get::<u32>(agent::DEVICE)? } == GPU {
                gpus.push(Self::describe(Agent(rocr, handle))?);
            }
        }
        Ok(gpus)
    }

    fn describe(gpu: Agent) -> Result<Self> {
        const XGMI: u32 = 4;
        // SAFETY: each type is that which ROCr's headers give for the attribute. Names have at most
        // 64 bytes.
        unsafe {
            let host = Agent(gpu.0, gpu.get(agent::NEAREST_CPU)?);
            let device_pool = gpu.pool(pool::GLOBAL, pool::COARSE_GRAINED)?;
            let kernarg_pool = host.pool(pool::GLOBAL, pool::FINE_GRAINED | pool::KERNARG)?;
            let hop = gpu.first_hop(kernarg_pool)?;
            let total_bytes: usize = gpu.of_pool(device_pool, pool::SIZE)?;
            let info = GpuInfo {
                target: gpu.target()?,
                name: text(&gpu.get::<[u8; 64]>(agent::PRODUCT_NAME)?),
                uuid: text(&gpu.get::<[u8; 64]>(agent::UUID)?),
                compute_units: gpu.get(agent::COMPUTE_UNIT_COUNT)?,
                memory_bytes: total_bytes as u64,
            };
            let bdf: u32 = gpu.get(agent::BDFID)?;
            let mut id = info.uuid.bytes().skip("GPU-".len());
            // A workgroup spreads over a pair of RDNA's compute units.
            let paired = if info.target.is_rdna() { 2 } else { 1 };
            let wave_size = gpu.get(agent::WAVEFRONT_SIZE)?;
            let properties = Properties {
                name: info.name.clone(),
                target: info.target.to_string(),
                compute_units: (info.compute_units / paired).max(1) as usize,
                unit_items: gpu.get::<u32>(agent::MAX_WAVES_PER_CU)? * paired * wave_size,
                wave_size,
                shared_bytes: gpu.of_pool::<usize>(gpu.pool(pool::GROUP, 0)?, pool::SIZE)? as u32,
                clock_khz: gpu.get::<u32>(agent::MAX_CLOCK_FREQUENCY)? * 1000,
                wall_clock_khz: (gpu.get::<u64>(agent::TIMESTAMP_FREQUENCY)? / 1000) as u32,
                total_bytes,
                pci_address: [
                    gpu.get(agent::DOMAIN)?,
                    (bdf >> 8) & 0xFF,
                    (bdf >> 3) & 0x1F,
                    bdf & 7,
                ],
                uuid: std::array::from_fn(|_| id.next().unwrap_or(0)),
            };
            let hdp_registers: [usize; 2] = gpu.get(agent::HDP_FLUSH)?;
            let pinned_pool = host.pool(pool::GLOBAL, pool::FINE_GRAINED).unwrap_or(kernarg_pool);
            Ok(Self {
                rocr: gpu.0,
                agent: gpu.1,
                host: host.1,
                info,
                properties,
                profile: gpu.get(agent::PROFILE)?,
                most_queues: gpu.get::<u32>(agent::QUEUES_MAX)? as usize,
                queues: AtomicUsize::new(0),
                largest_queue: gpu.get::<u32>(agent::QUEUE_MAX_SIZE)? as usize,
                device_pool,
                fine_device_pool: gpu.pool(pool::GLOBAL, pool::FINE_GRAINED).ok(),
                uncached_device_pool: gpu.pool(pool::GLOBAL, pool::UNCACHED).ok(),
                pinned_pool,
                coarse_pinned_pool: host
                    .pool(pool::GLOBAL, pool::COARSE_GRAINED)
                    .unwrap_or(pinned_pool),
                kernarg_pool,
                has_large_bar: host.can_reach(device_pool),
                is_on_xgmi: hop.is_some_and(|hop| hop.kind == XGMI),
                has_atomics: hop.is_none_or(|hop| hop.has_64_bit_atomics != 0),
                hdp_register: (!hdp_registers.contains(&0)).then_some(hdp_registers[0]),
                fault: OnceLock::new(),
                services: Mutex::default(),
                is_unsettled: AtomicBool::new(false),
                generation: process::generation(),
            })
        }
    }

    /// Whether it can be given memory of `owner`'s own.
    pub fn can_reach(&self, owner: &Self) -> bool {
        Agent(self.rocr, self.agent).can_reach(owner.device_pool)
    }

    /// What all processes have left of its memory.
    pub fn free_bytes(&self) -> Result<usize> {
        // SAFETY: the attribute has 64 bits.
        unsafe { Agent(self.rocr, self.agent).get(agent::MEMORY_AVAILABLE) }
    }

    /// How many waves it holds at once.
    pub fn most_waves(&self) -> usize {
        let Properties { compute_units, unit_items, wave_size, .. } = self.properties;
        compute_units * (unit_items / wave_size) as usize
    }

    pub fn check_fault(&self) -> Result<()> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }

    /// Makes a call of ROCr's that waits for the GPU, and so would never return after a fault.
    /// It gets a thread of its own, which is then left behind.
    pub fn unless_faulted(
        &self,
        call: impl FnOnce() -> Status + Copy + Send + 'static,
    ) -> Result<Status> {
        const PATIENCE: Duration = Duration::from_millis(10);
        self.check_fault()?;
        let (running, ended) = mpsc::channel::<()>();
        let thread = std::thread::Builder::new().name("aql-rocr".into());
        let work = move || {
            let _running = running;
            call()
        };
        let Ok(thread) = thread.spawn(work) else { return Ok(call()) };
        while ended.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            self.check_fault()?;
        }
        Ok(thread.join().expect("a call of ROCr's does not panic"))
    }

    /// Waits until `signal`, which is ROCr's, has dropped to 0, or the GPU has a fault.
    pub fn await_zero(&self, signal: &Signal) -> Result<()> {
        while signal.load() > 0 {
            self.check_fault()?;
            let (wait, patience) =
                (self.rocr.hsa_signal_wait_scacquire, self.rocr.ticks_per_second() / 10);
            // SAFETY: the signal is ROCr's.
            unsafe { wait(signal.handle(), LESS_THAN, 1, patience, BLOCKED) };
        }
        Ok(())
    }

    /// Has `service` told of any fault from now on.
    pub fn report_faults_to(&self, service: &Arc<Service>) -> Result<()> {
        let mut services = lock(&self.services);
        services.retain(|service| service.strong_count() > 0);
        services.push(Arc::downgrade(service));
        self.check_fault()
    }

    pub fn set_fault(&self, error: Error) {
        self.unsettle();
        let error = self.fault.get_or_init(|| error);
        lock(&self.services).iter().filter_map(Weak::upgrade).for_each(|s| s.fail(error.clone()));
    }

    /// Notes that it cannot be shown to be idle, so that nothing is freed from now on.
    pub fn unsettle(&self) {
        // Relaxed: whatever tells others that the work has failed comes after, and orders it.
        self.is_unsettled.store(true, Ordering::Relaxed);
    }

    /// Otherwise its resources are left as they are: it may be using them, or they are those of
    /// the parent of a `fork`.
    pub fn may_free(&self) -> bool {
        // Relaxed: see `unsettle`.
        self.generation == process::generation() && !self.is_unsettled.load(Ordering::Relaxed)
    }
}
