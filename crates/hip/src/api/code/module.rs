//! Modules that programs load themselves.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use aqlgraph::raw;

use crate::call::call;
use crate::code::binary::{Binary, Function};
use crate::context::Context;
use crate::error::{Code, Result, require};
use crate::handle::Handle;
use crate::pointer::{In, Out};

fn load(context: &'static Context, image: &[u8]) -> Result<Handle> {
    // SAFETY: the program chose to run this code.
    unsafe { Binary::load_module(context, image) }
}

fn module_of(handle: Handle) -> Result<Arc<Binary>> {
    Ok(Binary::of(handle).ok().filter(|binary| binary.is_module()).ok_or(Code::InvalidHandle)?)
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleLoad(module: Out<Handle>, path: In<c_char>) -> Code {
    call(|context| {
        module.put(|| {
            let path = Path::new(OsStr::from_bytes(path.text()?.to_bytes()));
            require(!path.as_os_str().is_empty())?;
            let unread =
                |why| Code::FileNotFound.because(format_args!("{}: {why}", path.display()));
            load(context, &std::fs::read(path).map_err(unread)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleLoadData(module: Out<Handle>, image: *const u8) -> Code {
    call(|context| {
        require(!image.is_null())?;
        // SAFETY: HIP's contract is that a whole image is there.
        module.put(|| load(context, unsafe { raw::image_at(image) }?))
    })
}

/// Its options are for a just-in-time compiler, which HIP does not run either.
#[unsafe(no_mangle)]
extern "C" fn hipModuleLoadDataEx(module: Out<Handle>, image: *const u8) -> Code {
    hipModuleLoadData(module, image)
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleUnload(module: Handle) -> Code {
    call(|_| {
        Code::InvalidHandle.unless(module != Handle::NULL)?;
        module_of(module).map_err(|why| why.as_code(Code::NotFound))?;
        Binary::forget(module);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleGetFunction(
    function: Out<Handle>,
    module: Handle,
    name: In<c_char>,
) -> Code {
    call(|context| {
        function.put(|| {
            require(!name.text()?.is_empty())?;
            let function = module_of(module)?.function(name.text()?);
            function.kernel(context).map(|_| function.handle)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleGetGlobal(
    address: Out<usize>,
    bytes: Out<usize>,
    module: Handle,
    name: In<c_char>,
) -> Code {
    call(|context| {
        require(!name.text()?.is_empty())?;
        require(!address.is_null() || !bytes.is_null())?;
        let variable = module_of(module)?.variable(context, &name.text()?.to_string_lossy())?;
        address.offer(variable.start);
        bytes.offer(variable.len());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleLoadFatBinary(module: Out<Handle>, image: *const u8) -> Code {
    hipModuleLoadData(module, image)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetFuncBySymbol(function: Out<Handle>, kernel: usize) -> Code {
    call(|_| function.put(|| Ok(Function::of(kernel).ok_or(Code::InvalidDeviceFunction)?.handle)))
}
