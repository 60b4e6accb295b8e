//! hipRTC's C ABI, over `aqlgraph-hipcc`. `hip/hiprtc.h` declares it.
//!
//! Every function is unsafe in one way: each pointer is null, or is what that header says it is.

#![allow(non_snake_case)]

mod driver;
mod link;
mod program;

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use program::Program;

/// `hiprtcResult`, but for success.
#[derive(Clone, Copy)]
enum Error {
    InvalidInput = 3,
    InvalidProgram = 4,
    Compilation = 6,
    ExpressionAfterCompilation = 8,
    NameBeforeCompilation = 9,
    InvalidExpression = 10,
    Internal = 11,
    Linking = 100,
}

type Result<T = ()> = std::result::Result<T, Error>;

fn call(body: impl FnOnce() -> Result) -> u32 {
    body().map_or_else(|error| error as u32, |()| 0)
}

/// A C string that the caller gave, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Text(*const c_char);

impl Text {
    fn get<'a>(self) -> Result<&'a CStr> {
        // SAFETY: a `Text` is only ever an argument, which the header says is a string.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }).ok_or(Error::InvalidInput)
    }
}

/// # Safety
/// `start` is null, or has `count` elements.
unsafe fn list<'a, T>(start: *const T, count: impl TryInto<usize>) -> Result<&'a [T]> {
    match count.try_into() {
        Ok(0) => Ok(&[]),
        // SAFETY: it has that many elements, as it is not null.
        Ok(count) if !start.is_null() => Ok(unsafe { std::slice::from_raw_parts(start, count) }),
        _ => Err(Error::InvalidInput),
    }
}

fn give<T>(place: Option<&mut T>, value: T) -> Result {
    *place.ok_or(Error::InvalidInput)? = value;
    Ok(())
}

/// # Safety
/// `place` is null, or has room for `bytes`.
unsafe fn give_bytes(place: *mut u8, bytes: &[u8]) -> Result {
    if place.is_null() {
        return Err(Error::InvalidInput);
    }
    // SAFETY: it has the room, as it is not null.
    unsafe { place.copy_from(bytes.as_ptr(), bytes.len()) };
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetErrorString(result: u32) -> *const c_char {
    let name = match result {
        0 => c"HIPRTC_SUCCESS",
        1 => c"HIPRTC_ERROR_OUT_OF_MEMORY",
        2 => c"HIPRTC_ERROR_PROGRAM_CREATION_FAILURE",
        3 => c"HIPRTC_ERROR_INVALID_INPUT",
        4 => c"HIPRTC_ERROR_INVALID_PROGRAM",
        5 => c"HIPRTC_ERROR_INVALID_OPTION",
        6 => c"HIPRTC_ERROR_COMPILATION",
        7 => c"HIPRTC_ERROR_BUILTIN_OPERATION_FAILURE",
        8 => c"HIPRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION",
        9 => c"HIPRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION",
        10 => c"HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID",
        11 => c"HIPRTC_ERROR_INTERNAL_ERROR",
        100 => c"HIPRTC_ERROR_LINKING",
        _ => c"Invalid HIPRTC error code",
    };
    name.as_ptr()
}

/// AMD's gives the version of NVRTC that it follows.
#[unsafe(no_mangle)]
extern "C" fn hiprtcVersion(major: Option<&mut i32>, minor: Option<&mut i32>) -> u32 {
    call(|| give(major, 9).and(give(minor, 0)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcCreateProgram(
    program: *mut *mut Program,
    source: Text,
    name: Text,
    count: i32,
    headers: *const Text,
    header_names: *const Text,
) -> u32 {
    call(|| {
        // SAFETY: it is null, or a place for a handle.
        let place = unsafe { program.as_mut() }.ok_or(Error::InvalidProgram)?;
        // SAFETY: both lists have `count` strings.
        let (texts, names) = unsafe { (list(headers, count)?, list(header_names, count)?) };
        let headers = names.iter().zip(texts).map(|(name, text)| {
            let name = PathBuf::from(OsStr::from_bytes(name.get()?.to_bytes()));
            let is_usable = name.is_relative() && name.file_name().is_some();
            let text = text.get()?.to_bytes().to_vec();
            is_usable.then_some((name, text)).ok_or(Error::InvalidInput)
        });
        *place = Box::into_raw(Box::new(Program {
            name: name.get().unwrap_or(c"default_program").to_string_lossy().into_owned(),
            source: source.get()?.to_bytes().to_vec(),
            headers: headers.collect::<Result<_>>()?,
            ..Program::default()
        }));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcDestroyProgram(program: Option<&mut Option<Box<Program>>>) -> u32 {
    call(|| program.ok_or(Error::InvalidInput)?.take().map(drop).ok_or(Error::InvalidProgram))
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcAddNameExpression(program: Option<&mut Program>, expression: Text) -> u32 {
    call(|| {
        let (program, expression) = (program.ok_or(Error::InvalidProgram)?, expression.get()?);
        if program.compiled.is_some() {
            return Err(Error::ExpressionAfterCompilation);
        }
        program.expressions.push(expression.to_owned());
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcCompileProgram(
    program: Option<&mut Program>,
    count: i32,
    options: *const Text,
) -> u32 {
    call(|| {
        let program = program.ok_or(Error::InvalidProgram)?;
        // SAFETY: the list has `count` strings.
        let options = unsafe { list(options, count) }?.iter().map(|option| option.get());
        if let Err(error) = program.compile(&options.collect::<Result<Vec<_>>>()?) {
            program.log = format!("cannot run aqlgraph-hipcc in a temporary directory: {error}\n");
            return Err(Error::Internal);
        }
        program.compiled.as_ref().map(drop).ok_or(Error::Compilation)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetLoweredName(
    program: Option<&Program>,
    expression: Text,
    lowered: Option<&mut *const c_char>,
) -> u32 {
    call(|| {
        let (program, expression) = (program.ok_or(Error::InvalidProgram)?, expression.get()?);
        let names = &program.compiled.as_ref().ok_or(Error::NameBeforeCompilation)?.lowered_names;
        let nth = program.expressions.iter().position(|it| it.as_c_str() == expression);
        let name = nth.and_then(|nth| names[nth].as_ref()).ok_or(Error::InvalidExpression)?;
        give(lowered, name.as_ptr())
    })
}

/// As with AMD's, an empty log has no bytes at all. Any other ends in a null.
fn log_of(program: Option<&Program>) -> Result<Vec<u8>> {
    let log = &program.ok_or(Error::InvalidProgram)?.log;
    Ok(log.bytes().chain((!log.is_empty()).then_some(0)).collect())
}

fn code_of(program: Option<&Program>) -> Result<&[u8]> {
    Ok(&program.and_then(|it| it.compiled.as_ref()).ok_or(Error::InvalidProgram)?.code)
}

/// A function that gives a size, and one that fills that many bytes.
macro_rules! getters {
    ($($size:ident, $bytes:ident: $of:ident;)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $size(program: Option<&Program>, size: Option<&mut usize>) -> u32 {
            call(|| give(size, $of(program)?.len()))
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $bytes(program: Option<&Program>, place: *mut u8) -> u32 {
            // SAFETY: the caller made room for the size that it was given.
            call(|| unsafe { give_bytes(place, &$of(program)?) })
        }
    )+};
}

// Under `-fgpu-rdc`, the code is what `hiprtcLinkAddData` takes.
getters! {
    hiprtcGetProgramLogSize, hiprtcGetProgramLog: log_of;
    hiprtcGetCodeSize, hiprtcGetCode: code_of;
    hiprtcGetBitcodeSize, hiprtcGetBitcode: code_of;
}
