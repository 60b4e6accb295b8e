//! Preferences about caches and memory banks. No device here has a choice, so they are only checked.

use crate::call::call;
use crate::code::binary::Function;
use crate::error::{Code, require};
use crate::pointer::Out;

const NO_CACHE_PREFERENCE: u32 = 0;
const LAST_CACHE_PREFERENCE: u32 = 3;
const FOUR_BYTE_BANKS: u32 = 1;
const LAST_BANK_SIZE: u32 = 2;

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetCacheConfig(preference: u32) -> Code {
    call(|_| require(preference <= LAST_CACHE_PREFERENCE))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetCacheConfig(preference: Out<u32>) -> Code {
    call(|_| preference.write(NO_CACHE_PREFERENCE))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetSharedMemConfig(banks: u32) -> Code {
    call(|_| require(banks <= LAST_BANK_SIZE))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetSharedMemConfig(banks: Out<u32>) -> Code {
    call(|_| banks.write(FOUR_BYTE_BANKS))
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxSetCacheConfig(preference: u32) -> Code {
    hipDeviceSetCacheConfig(preference)
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxGetCacheConfig(preference: Out<u32>) -> Code {
    hipDeviceGetCacheConfig(preference)
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxSetSharedMemConfig(banks: u32) -> Code {
    hipDeviceSetSharedMemConfig(banks)
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxGetSharedMemConfig(banks: Out<u32>) -> Code {
    hipDeviceGetSharedMemConfig(banks)
}

#[unsafe(no_mangle)]
extern "C" fn hipFuncSetSharedMemConfig(function: usize, banks: u32) -> Code {
    call(|_| {
        Function::of(function).ok_or(Code::InvalidDeviceFunction)?;
        require(banks <= LAST_BANK_SIZE)
    })
}
