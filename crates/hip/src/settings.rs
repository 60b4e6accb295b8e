//! The variables that only this library reads.

use crate::error::{Code, Result};

/// Sets of devices are kept as the bits of a `u64`.
pub const MAX_DEVICES: usize = 64;

#[derive(Clone, Copy)]
pub enum DeviceKind {
    Cpu,
    Amd,
}

pub struct Settings {
    /// Without one, it is the GPUs if there are any.
    pub device: Option<DeviceKind>,
    pub cpu_devices: usize,
    pub checks_memory: bool,
    pub launches_block: bool,
    pub logs_errors: bool,
}

impl Settings {
    pub fn read() -> Result<Self> {
        let switch = |name| {
            choose(name, &[("0", false), ("1", true), ("false", false), ("true", true)], false)
        };
        let devices = [("cpu", Some(DeviceKind::Cpu)), ("amd", Some(DeviceKind::Amd))];
        Ok(Self {
            device: choose("AQLGRAPH_DEVICE", &devices, None)?,
            cpu_devices: device_count("AQLGRAPH_CPU_DEVICES")?,
            checks_memory: switch("AQLGRAPH_CHECK")?,
            launches_block: switch("HIP_LAUNCH_BLOCKING")?,
            logs_errors: !matches!(text_of("AMD_LOG_LEVEL").as_str(), "" | "0"),
        })
    }
}

fn text_of(name: &str) -> String {
    std::env::var_os(name).unwrap_or_default().to_string_lossy().trim().into()
}

fn choose<T: Copy>(name: &str, choices: &[(&str, T)], unset: T) -> Result<T> {
    let text = text_of(name);
    match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(&text)) {
        Some(&(_, choice)) => Ok(choice),
        None if text.is_empty() => Ok(unset),
        None => Err(Code::NotInitialized.because(format_args!(
            "{name} is {text:?}, but must be {} or {}",
            choices[0].0, choices[1].0
        ))),
    }
}

fn device_count(name: &str) -> Result<usize> {
    let text = text_of(name);
    let count = if text.is_empty() { Some(1) } else { text.parse().ok() };
    count.filter(|count| (1..=MAX_DEVICES).contains(count)).ok_or_else(|| {
        Code::NotInitialized
            .because(format_args!("{name} is {text:?}, but must be from 1 to {MAX_DEVICES}"))
    })
}
