//! Setting and reading kernel nodes' attributes.

use crate::api::stream::lifetime::{HIGHEST_PRIORITY, LOWEST_PRIORITY};
use crate::call::call;
use crate::error::{Code, require};
use crate::graph::attributes::{Window, with_attributes};
use crate::graph::edit::set_cooperative;
use crate::handle::Handle;
use crate::pointer::{In, Out};

const ACCESS_POLICY: u32 = 1;
const COOPERATIVE: u32 = 2;
const PRIORITY: u32 = 8;

const PERSISTING: u32 = 2;

#[unsafe(no_mangle)]
extern "C" fn hipGraphKernelNodeSetAttribute(node: Handle, attribute: u32, value: In<i32>) -> Code {
    call(|_| {
        if attribute == COOPERATIVE {
            set_cooperative(node, value.read()? != 0)?;
        }
        with_attributes(node, |attributes| {
            match attribute {
                ACCESS_POLICY => {
                    let window: Window = value.cast().read()?;
                    // No device here has a cache to set aside, so a window must be empty.
                    require((0.0..=1.0).contains(&window.hit_ratio) && window.bytes == 0)?;
                    require(window.on_miss != PERSISTING)?;
                    attributes.window = window;
                }
                COOPERATIVE => attributes.cooperative = value.read()?,
                PRIORITY if (HIGHEST_PRIORITY..=LOWEST_PRIORITY).contains(&value.read()?) => {
                    attributes.priority = value.read()?;
                }
                _ => return require(false),
            }
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphKernelNodeGetAttribute(
    node: Handle,
    attribute: u32,
    value: Out<i32>,
) -> Code {
    call(|_| {
        with_attributes(node, |attributes| match attribute {
            ACCESS_POLICY => value.cast().write(attributes.window),
            COOPERATIVE => value.write(attributes.cooperative),
            PRIORITY => value.write(attributes.priority),
            _ => require(false),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphKernelNodeCopyAttributes(source: Handle, target: Handle) -> Code {
    call(|_| {
        let copy = with_attributes(source, |attributes| Ok(*attributes))?;
        set_cooperative(target, copy.cooperative != 0)?;
        with_attributes(target, |attributes| {
            *attributes = copy;
            Ok(())
        })
    })
}
