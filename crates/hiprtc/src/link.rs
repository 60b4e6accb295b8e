//! Links programs that were compiled with `-fgpu-rdc`. JIT options only tune, and are ignored.

use std::ffi::{OsStr, c_void};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use crate::driver::Run;
use crate::{Error, Result, Text, call, give, list};

/// The kinds of input that hold IR.
const BITCODE: std::ops::RangeInclusive<u32> = 100..=102;

#[derive(Default)]
struct Link {
    inputs: Vec<Vec<u8>>,
    code: Vec<u8>,
}

impl Link {
    fn add(&mut self, kind: u32, input: Vec<u8>) -> Result {
        let is_usable = BITCODE.contains(&kind) && !input.is_empty();
        is_usable.then(|| self.inputs.push(input)).ok_or(Error::InvalidInput)
    }

    fn run(&self) -> io::Result<Option<Vec<u8>>> {
        let mut run = Run::new()?;
        for (nth, input) in self.inputs.iter().enumerate() {
            let path = run.write(format!("{nth}.o"), input)?;
            run.command.arg(path);
        }
        let (code, log) = run.finish()?;
        // A link has no log of its own.
        _ = io::stderr().write_all(log.as_bytes());
        Ok(code)
    }
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcLinkCreate(
    count: u32,
    options: *const u32,
    values: *const *const c_void,
    link: Option<&mut *mut Link>,
) -> u32 {
    call(|| {
        let has_options = count == 0 || !(options.is_null() || values.is_null());
        *link.filter(|_| has_options).ok_or(Error::InvalidInput)? = Box::into_raw(Box::default());
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcLinkAddData(
    link: Option<&mut Link>,
    kind: u32,
    image: *const u8,
    bytes: usize,
) -> u32 {
    // SAFETY: the image has that many bytes.
    call(|| link.ok_or(Error::InvalidInput)?.add(kind, unsafe { list(image, bytes) }?.to_vec()))
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcLinkAddFile(link: Option<&mut Link>, kind: u32, path: Text) -> u32 {
    call(|| {
        let input = std::fs::read(OsStr::from_bytes(path.get()?.to_bytes()));
        link.ok_or(Error::InvalidInput)?.add(kind, input.map_err(|_| Error::InvalidInput)?)
    })
}

/// The code lasts as long as the link.
#[unsafe(no_mangle)]
extern "C" fn hiprtcLinkComplete(
    link: Option<&mut Link>,
    code: Option<&mut *const u8>,
    bytes: Option<&mut usize>,
) -> u32 {
    call(|| {
        let link = link.filter(|_| code.is_some() && bytes.is_some()).ok_or(Error::InvalidInput)?;
        link.code = link.run().map_err(|_| Error::Internal)?.ok_or(Error::Linking)?;
        give(code, link.code.as_ptr()).and(give(bytes, link.code.len()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcLinkDestroy(link: Option<Box<Link>>) -> u32 {
    call(|| link.map(drop).ok_or(Error::InvalidInput))
}
