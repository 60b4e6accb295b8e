//! A fat binary or a module, and the names by which programs know its kernels and variables.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::Arc;

use aqlgraph::raw::{self, MemoryKind, RawKernel, Region, Work};
use aqlgraph::{ErrorKind, Module};
use hashbrown::HashMap;

use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::handle::{Handle, Table};
use crate::memory::keep_for_work;
use crate::memory::table::{Listed, Owner};
use crate::runtime::Runtime;
use crate::sync::{Mutex, Rank, RwLock};

static BINARIES: Table<Arc<Binary>> = Table::new();
static FUNCTIONS: Table<Arc<Function>> = Table::new();
/// By the address that stands for each on the host.
static HOST_NAMES: RwLock<BTreeMap<usize, HostName>> =
    RwLock::new(Rank::Addresses, BTreeMap::new());

#[derive(Clone)]
enum HostName {
    Kernel(Arc<Function>),
    Variable(Arc<Binary>, Arc<str>),
    Managed(Range<usize>),
}

pub struct Binary {
    source: Source,
    state: Mutex<State>,
}

enum Source {
    /// The address of a program's own bundle, which each device loads when it first needs it.
    Embedded(usize),
    /// The program has loaded it on this device.
    Module(&'static Context),
}

#[derive(Default)]
struct State {
    /// By device.
    instances: Vec<Instance>,
    functions: HashMap<CString, Arc<Function>>,
    managed: HashMap<String, Managed>,
    /// Its keys in [`HOST_NAMES`].
    host_names: Vec<usize>,
    is_forgotten: bool,
}

/// The code as one device has it, with its own variables.
#[derive(Default)]
struct Instance {
    module: Option<Module>,
    /// By [`Function::index`].
    kernels: Vec<Option<RawKernel>>,
    /// By name, with their entries in the table of addresses.
    variables: HashMap<String, (Range<usize>, Listed)>,
}

impl State {
    fn instance(&mut self, context: &Context) -> Result<&mut Instance> {
        Code::InvalidHandle.unless(!self.is_forgotten)?;
        if self.instances.len() <= context.ordinal {
            self.instances.resize_with(context.ordinal + 1, Instance::default);
        }
        Ok(&mut self.instances[context.ordinal])
    }
}

/// A `__managed__` variable. The device's code has a pointer of that name, to be set at loading.
pub struct Managed {
    pub memory: raw::Memory,
    pub _listed: Listed,
}

pub struct Function {
    pub handle: Handle,
    pub name: CString,
    binary: Arc<Binary>,
    index: usize,
}

impl Binary {
    fn new(source: Source) -> Arc<Self> {
        Arc::new(Self { source, state: Mutex::new(Rank::Binary, State::default()) })
    }

    pub fn register_embedded(image: usize) -> Handle {
        BINARIES.insert(Self::new(Source::Embedded(image)))
    }

    /// # Safety
    /// As for [`aqlgraph::raw::load`].
    pub unsafe fn load_module(context: &'static Context, image: &[u8]) -> Result<Handle> {
        let binary = Self::new(Source::Module(context));
        // SAFETY: the caller trusts the image.
        let module = unsafe { load(context, image) }?;
        binary.state.lock().instance(context)?.module = Some(module);
        Ok(BINARIES.insert(binary))
    }

    pub fn of(handle: Handle) -> Result<Arc<Self>> {
        Ok(BINARIES.get(handle).ok_or(Code::InvalidHandle)?)
    }

    pub fn is_module(&self) -> bool {
        matches!(self.source, Source::Module(_))
    }

    /// The device whose instance serves a call on `context`.
    fn home<'a>(&self, context: &'a Context) -> &'a Context {
        match self.source {
            Source::Embedded(_) => context,
            Source::Module(home) => home,
        }
    }

    /// Loads with no lock held, so two threads may load at once. The first to finish is kept.
    fn module(&self, context: &Context) -> Result<Module> {
        if let Some(module) = &self.state.lock().instance(context)?.module {
            return Ok(module.clone());
        }
        let Source::Embedded(image) = self.source else { return Err(Code::InvalidHandle.into()) };
        // SAFETY: it is the program's own bundle.
        let module = unsafe {
            let image = raw::image_at(std::ptr::with_exposed_provenance(image));
            image.map_err(Error::from).and_then(|image| load(context, image))?
        };
        let pointer_to = |(name, managed): (&String, &Managed)| {
            Some((raw::variable(&module, name).ok()?.start, managed.memory.address()))
        };
        let pointers: Vec<_> = self.state.lock().managed.iter().filter_map(pointer_to).collect();
        pointers.into_iter().try_for_each(|(at, value)| set_pointer(context, at, value))?;
        let mut state = self.state.lock();
        Ok(state.instance(context)?.module.get_or_insert_with(|| module.clone()).clone())
    }

    pub fn function(self: &Arc<Self>, name: &CStr) -> Arc<Function> {
        let functions = &mut self.state.lock().functions;
        let index = functions.len();
        Arc::clone(functions.entry_ref(name).or_insert_with(|| {
            let (name, binary) = (name.into(), Arc::clone(self));
            FUNCTIONS.insert_with(|handle| Arc::new(Function { handle, name, binary, index }))
        }))
    }

    pub fn variable(&self, context: &'static Context, name: &str) -> Result<Range<usize>> {
        let context = self.home(context);
        let module = self.module(context)?;
        let mut state = self.state.lock();
        let variables = &mut state.instance(context)?.variables;
        if !variables.contains_key(name) {
            let range = raw::variable(&module, name)?;
            let listed = Listed::new(context, range.clone(), MemoryKind::Device, Owner::Library);
            variables.insert(name.into(), (range, listed));
        }
        Ok(variables[name].0.clone())
    }

    /// The first binary to name an address keeps it.
    fn add_host_name(&self, host: usize, name: HostName) {
        let mut state = self.state.lock();
        if let Entry::Vacant(entry) = HOST_NAMES.write().entry(host) {
            entry.insert(name);
            state.host_names.push(host);
        }
    }

    pub fn name_kernel(self: &Arc<Self>, host: usize, name: &CStr) {
        self.add_host_name(host, HostName::Kernel(self.function(name)));
    }

    pub fn name_variable(self: &Arc<Self>, host: usize, name: &str) {
        self.add_host_name(host, HostName::Variable(Arc::clone(self), name.into()));
    }

    pub fn has_managed(&self, name: &str) -> bool {
        self.state.lock().managed.contains_key(name)
    }

    /// Programs name a managed variable by its pointer, or by what that points at.
    pub fn add_managed(&self, name: String, pointer: usize, bytes: usize, managed: Managed) {
        let start = managed.memory.address();
        let mut state = self.state.lock();
        state.managed.insert(name, managed);
        state.host_names.extend([pointer, start]);
        let name = HostName::Managed(start..start + bytes);
        HOST_NAMES.write().extend([(pointer, name.clone()), (start, name)]);
    }

    /// Makes the handle and all its names invalid. Its code stays for as long as any node has it.
    pub fn forget(handle: Handle) {
        let Some(binary) = BINARIES.remove(handle) else { return };
        let forgotten = State { is_forgotten: true, ..State::default() };
        let state = std::mem::replace(&mut *binary.state.lock(), forgotten);
        state.functions.values().for_each(|function| drop(FUNCTIONS.remove(function.handle)));
        state.host_names.iter().for_each(|host| drop(HOST_NAMES.write().remove(host)));
        // A launch keeps its kernel, but no work keeps a variable.
        let has_variables = state.instances.iter().any(|instance| !instance.variables.is_empty());
        if (has_variables || !state.managed.is_empty())
            && let Ok(runtime) = Runtime::get()
        {
            keep_for_work(runtime, state);
        }
    }
}

/// # Safety
/// As for [`aqlgraph::raw::load`].
unsafe fn load(context: &Context, image: &[u8]) -> Result<Module> {
    crate::sync::assert_unlocked();
    // SAFETY: the caller trusts the image.
    unsafe { aqlgraph::raw::load(&context.device, image) }.map_err(|why| match why.kind() {
        ErrorKind::NotFound => Code::NoBinaryForGpu.because(why),
        _ => why.into(),
    })
}

/// On a stream of its own, so that it waits for nothing of the program's.
fn set_pointer(context: &Context, address: usize, value: usize) -> Result {
    let region = Region { address, pitch: [0; 2], kind: Some(MemoryKind::Device) };
    let stream = context.device.stream()?;
    // SAFETY: it is a pointer of a module that no kernel has used yet.
    unsafe { Work::fill(region, [size_of::<usize>(), 1, 1], &value.to_ne_bytes()) }?
        .submit(&stream)?;
    Ok(stream.synchronize()?)
}

impl Function {
    /// The kernel that a `hipFunction_t`, or a `__global__` function's address, stands for.
    pub fn of(name: usize) -> Option<Arc<Self>> {
        FUNCTIONS.get(Handle(name)).or_else(|| match HOST_NAMES.read().get(&name)? {
            HostName::Kernel(function) => Some(Arc::clone(function)),
            _ => None,
        })
    }

    pub fn kernel(&self, context: &Context) -> Result<RawKernel> {
        let context = self.binary.home(context);
        if let Some(Some(kernel)) =
            self.binary.state.lock().instance(context)?.kernels.get(self.index)
        {
            return Ok(kernel.clone());
        }
        let kernel = RawKernel::new(&self.binary.module(context)?, &self.name.to_string_lossy())?;
        let mut state = self.binary.state.lock();
        let kernels = &mut state.instance(context)?.kernels;
        kernels.resize(kernels.len().max(self.index + 1), None);
        Ok(kernels[self.index].get_or_insert_with(|| kernel.clone()).clone())
    }
}

/// The addresses of the device variable that the host knows as `symbol`.
pub fn variable(context: &'static Context, symbol: usize) -> Result<Range<usize>> {
    let name = HOST_NAMES.read().get(&symbol).cloned();
    match name {
        Some(HostName::Managed(range)) => Ok(range),
        Some(HostName::Variable(binary, name)) => {
            binary.variable(context, &name).map_err(|why| match why.code {
                Code::NotFound => why.as_code(Code::InvalidSymbol),
                _ => why,
            })
        }
        _ => Err(Code::InvalidSymbol.into()),
    }
}

/// Makes the program's device variables start afresh, by loading its code again when it is needed.
pub fn reset_all(context: &Context) {
    for binary in BINARIES.select(|binary| !binary.is_module()) {
        // Taken out, so that it is unloaded after the lock.
        let instance = binary.state.lock().instance(context).map(std::mem::take);
        drop(instance);
    }
}
