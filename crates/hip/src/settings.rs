//! The variables that only this library reads.

use crate::error::{Code, Result};

#[derive(Clone, Copy)]
pub enum Wanted {
    Cpu,
    Amd,
    /// A GPU if there is one.
    Any,
}

pub struct Settings {
    pub device: Wanted,
    pub checks_memory: bool,
    pub launches_block: bool,
    pub logs_errors: bool,
}

impl Settings {
    pub fn read() -> Result<Self> {
        let switch = |name| {
            choose(name, &[("0", false), ("1", true), ("false", false), ("true", true)], false)
        };
        let devices = [("cpu", Wanted::Cpu), ("amd", Wanted::Amd)];
        Ok(Self {
            device: choose("AQLGRAPH_DEVICE", &devices, Wanted::Any)?,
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
