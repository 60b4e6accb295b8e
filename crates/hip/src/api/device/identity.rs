//! Which piece of hardware a device is. For a CPU device, the answers hold only its number.

use std::ffi::c_char;

use crate::call::call;
use crate::context::Context;
use crate::error::{Code, require};
use crate::pointer::{In, Out};

/// Reads `domain:bus:device.function` in hexadecimal. The function, and then the domain, may be
/// left out.
fn parse_pci_address(text: &str) -> Option<[u32; 4]> {
    let number = |digits| u32::from_str_radix(digits, 16).ok();
    let (place, function) = text.split_once('.').unwrap_or((text, "0"));
    let mut parts = place.rsplitn(3, ':');
    let (device, bus, domain) = (parts.next()?, parts.next()?, parts.next().unwrap_or("0"));
    Some([number(domain)?, number(bus)?, number(device)?, number(function)?])
}

/// Text that does not fit is cut short, and is an error.
#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetPCIBusId(out: Out<c_char>, room: i32, device: i32) -> Code {
    call(|_| {
        let context = Context::of(device)?;
        require(!out.is_null() && room > 0)?;
        let [domain, bus, device, function] = context.properties().pci_address;
        let text = format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}");
        out.offer_text(room as usize, &text);
        require(text.len() < room as usize)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetByPCIBusId(device: Out<i32>, text: In<c_char>) -> Code {
    call(|context| {
        let address = text.text()?.to_str().ok().and_then(parse_pci_address);
        for ordinal in 0..context.runtime.device_count() as i32 {
            if address == Some(Context::of(ordinal)?.properties().pci_address) {
                return device.write(ordinal);
            }
        }
        require(false)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) -> Code {
    call(|_| uuid.write(Context::of(device)?.properties().uuid))
}
