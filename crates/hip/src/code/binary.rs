//! A fat binary or a module, and the names by which programs know its kernels and variables.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::{Arc, Mutex, RwLock};

use aqlgraph::raw::{self, MemoryKind, RawKernel, Region, Work};
use aqlgraph::{ErrorKind, Module};
use hashbrown::HashMap;

use crate::context::Context;
use crate::error::{Code, Error, Result};
use crate::handle::{Handle, Table, lock, read, write};
use crate::memory::table::{Listed, Owner};
use crate::stream::Stream;

pub static BINARIES: Table<Arc<Binary>> = Table::new();
static FUNCTIONS: Table<Arc<Function>> = Table::new();
/// By the address that stands for each on the host.
static HOST_NAMES: RwLock<BTreeMap<usize, HostName>> = RwLock::new(BTreeMap::new());

#[derive(Clone)]
enum HostName {
    Kernel(Arc<Function>),
    Variable(Arc<Binary>, Arc<str>),
    Managed(Arc<Binary>, Range<usize>),
}

pub struct Binary {
    /// Where a program keeps its bundle, which is loaded when it is first used.
    image: Option<usize>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    module: Option<Module>,
    /// By [`Function::index`].
    kernels: Vec<Option<RawKernel>>,
    functions: HashMap<CString, Handle>,
    /// By name, with their places in the table of memory.
    variables: HashMap<String, (Range<usize>, Listed)>,
    managed: Vec<Managed>,
}

/// A `__managed__` variable. The device's code has a pointer of that name, to be set at loading.
pub struct Managed {
    pub name: String,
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
    pub fn embedded(image: usize) -> Self {
        Self { image: Some(image), state: Mutex::default() }
    }

    /// # Safety
    /// As for [`aqlgraph::raw::load`].
    pub unsafe fn loaded(context: &Context, image: &[u8]) -> Result<Self> {
        // SAFETY: the caller's promise.
        let module = unsafe { load(context, image) }?;
        Ok(Self {
            image: None,
            state: Mutex::new(State { module: Some(module), ..State::default() }),
        })
    }

    pub fn is_module(&self) -> bool {
        self.image.is_none()
    }

    fn module(&self, context: &Context, state: &mut State) -> Result<Module> {
        if let Some(module) = &state.module {
            return Ok(module.clone());
        }
        let start = std::ptr::with_exposed_provenance(self.image.ok_or(Code::InvalidHandle)?);
        // SAFETY: it is the program's own bundle.
        let loaded = unsafe {
            raw::image_at(start).map_err(Error::from).and_then(|image| load(context, image))
        };
        // `<<<>>>` has no result, so this could otherwise pass unseen.
        let module = loaded.inspect_err(|error| {
            static ANNOUNCED: std::sync::Once = std::sync::Once::new();
            ANNOUNCED.call_once(|| error.announce());
        })?;
        for managed in &state.managed {
            if let Ok(pointer) = raw::variable(&module, &managed.name) {
                set_pointer(context, pointer.start, managed.memory.address())?;
            }
        }
        Ok(state.module.insert(module).clone())
    }

    pub fn function(self: &Arc<Self>, name: &CStr) -> Arc<Function> {
        let state = &mut *lock(&self.state);
        let handle = *state.functions.entry_ref(name).or_insert_with(|| {
            let (name, binary, index) = (name.into(), Arc::clone(self), state.kernels.len());
            state.kernels.push(None);
            FUNCTIONS.insert_with(|handle| Arc::new(Function { handle, name, binary, index }))
        });
        FUNCTIONS.get(handle).expect("functions go only with their binary's list")
    }

    pub fn variable(&self, context: &Context, name: &str) -> Result<Range<usize>> {
        let state = &mut *lock(&self.state);
        if !state.variables.contains_key(name) {
            let range = raw::variable(&self.module(context, state)?, name)?;
            let listed = Listed::new(range.clone(), MemoryKind::Device, Owner::Library);
            state.variables.insert(name.into(), (range, listed));
        }
        Ok(state.variables[name].0.clone())
    }

    pub fn name_kernel(self: &Arc<Self>, host: usize, name: &CStr) {
        let function = self.function(name);
        write(&HOST_NAMES).entry(host).or_insert(HostName::Kernel(function));
    }

    pub fn name_variable(self: &Arc<Self>, host: usize, name: &str) {
        write(&HOST_NAMES).entry(host).or_insert(HostName::Variable(Arc::clone(self), name.into()));
    }

    pub fn has_managed(&self, name: &str) -> bool {
        lock(&self.state).managed.iter().any(|managed| managed.name == name)
    }

    /// Programs name a managed variable by its pointer, or by what that points at.
    pub fn add_managed(self: &Arc<Self>, pointer: usize, bytes: usize, managed: Managed) {
        let start = managed.memory.address();
        lock(&self.state).managed.push(managed);
        let name = HostName::Managed(Arc::clone(self), start..start + bytes);
        write(&HOST_NAMES).extend([(pointer, name.clone()), (start, name)]);
    }

    /// Makes all its names invalid. Its code stays for as long as any node has it.
    pub fn forget(self: &Arc<Self>) {
        let state = std::mem::take(&mut *lock(&self.state));
        state.functions.values().for_each(|&function| drop(FUNCTIONS.remove(function)));
        write(&HOST_NAMES).retain(|_, name| match name {
            HostName::Kernel(function) => !Arc::ptr_eq(&function.binary, self),
            HostName::Variable(binary, _) | HostName::Managed(binary, _) => {
                !Arc::ptr_eq(binary, self)
            }
        });
        // A launch keeps its kernel, but no work keeps a variable.
        if !(state.variables.is_empty() && state.managed.is_empty())
            && let Ok(context) = Context::get()
        {
            Stream::outlast_all(context, state);
        }
    }
}

/// # Safety
/// As for [`aqlgraph::raw::load`].
unsafe fn load(context: &Context, image: &[u8]) -> Result<Module> {
    // SAFETY: the caller's promise.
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
        FUNCTIONS.get(Handle(name)).or_else(|| match read(&HOST_NAMES).get(&name)? {
            HostName::Kernel(function) => Some(Arc::clone(function)),
            _ => None,
        })
    }

    pub fn kernel(&self, context: &Context) -> Result<RawKernel> {
        let state = &mut *lock(&self.binary.state);
        if let Some(kernel) = state.kernels.get(self.index).ok_or(Code::InvalidHandle)? {
            return Ok(kernel.clone());
        }
        let kernel =
            RawKernel::new(&self.binary.module(context, state)?, &self.name.to_string_lossy())?;
        Ok(state.kernels[self.index].insert(kernel).clone())
    }
}

/// The addresses of the device variable that the host knows as `symbol`.
pub fn variable(context: &Context, symbol: usize) -> Result<Range<usize>> {
    let name = read(&HOST_NAMES).get(&symbol).cloned();
    match name {
        Some(HostName::Managed(_, range)) => Ok(range),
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
pub fn reset_all() {
    for binary in BINARIES.select(|binary| !binary.is_module()) {
        let state = &mut *lock(&binary.state);
        state.variables.clear();
        state.kernels.fill(None);
        state.module = None;
    }
}
