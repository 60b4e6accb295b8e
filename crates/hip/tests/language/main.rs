//! HIP's headers and kernel language.

mod headers;
mod kernels;
mod refusals;
#[path = "../support/mod.rs"]
mod support;
