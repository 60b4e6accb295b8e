//! ROCm's programs, which are links to this one in the prefix's ROCm directory.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::toolchain::{Prefix, find_clang, hip_version_with_hash};
use crate::{gpu, target};

/// What this program was called as.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Own,
    Hipcc,
    /// CMake's HIP language refuses hipcc.
    Clang,
    Preprocessor,
    Config,
    Enumerator,
}

impl Role {
    pub fn named(program: &OsStr) -> Self {
        match Path::new(program).file_name().and_then(OsStr::to_str) {
            Some("hipcc") => Self::Hipcc,
            Some("clang" | "clang++" | "amdclang" | "amdclang++") => Self::Clang,
            Some("clang-cpp") => Self::Preprocessor,
            Some("hipconfig") => Self::Config,
            Some("rocm_agent_enumerator") => Self::Enumerator,
            _ => Self::Own,
        }
    }
}

/// `clang-cpp`, with which builds preprocess text of any kind. It returns only if clang cannot start.
pub fn preprocess(words: &[String]) -> Result<()> {
    let clang = find_clang()?;
    let error = Command::new(&clang).arg("--driver-mode=cpp").args(words).exec();
    Err(error).with_context(|| format!("cannot run {}", clang.display()))
}

/// `hipconfig`. Scripts paste its answers into paths, so none ends in a line break unless asked to.
pub fn config(words: &[String]) -> Result<()> {
    let rocm = Prefix::of_this_program()?.rocm()?.display().to_string();
    let settings = [
        ("-v", "--version", hip_version_with_hash()),
        ("-p", "--path", rocm.clone()),
        ("-R", "--rocmpath", rocm.clone()),
        ("-l", "--hipclangpath", format!("{rocm}/llvm/bin")),
        ("-P", "--platform", "amd".into()),
        ("-c", "--compiler", "clang".into()),
        ("-r", "--runtime", "rocclr".into()),
        ("-C", "--cpp_config", format!("-D__HIP_PLATFORM_AMD__= -I{rocm}/include")),
    ];
    let all = settings.iter().map(|(short, long, value)| format!("{short}, {long:<15} {value}\n"));
    let all: String = all.collect();
    let mut text = if words.is_empty() { all.clone() } else { String::new() };
    for word in words {
        text += match settings.iter().find(|(short, long, _)| word == short || word == long) {
            Some((_, _, value)) => value,
            None if ["-f", "--full", "-h", "--help"].contains(&word.as_str()) => &all,
            None if word == "-n" || word == "--newline" => "",
            None => bail!("hipconfig has no option {word}; `hipconfig --full` lists them"),
        };
    }
    if words.iter().any(|word| word == "-n" || word == "--newline") {
        text.push('\n');
    }
    Ok(io::stdout().write_all(text.as_bytes())?)
}

/// `rocm_agent_enumerator`. Without a GPU, the CPU device stands in the list for one.
pub fn enumerate(words: &[String]) -> Result<()> {
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let with_features = words.contains(&"-name");
    let rest: Vec<_> = words.into_iter().filter(|&word| word != "-name").collect();
    let (lists_cpu, lists_gpus) = match rest[..] {
        [] => (!with_features, true),
        ["-t", kind @ ("ALL" | "CPU" | "GPU")] => (kind != "GPU", kind != "CPU"),
        _ => bail!("usage: rocm_agent_enumerator [-name] [-t ALL|CPU|GPU]"),
    };
    let mut gpus = gpu::native_targets(&Prefix::of_this_program()?)?;
    gpus.extend(gpus.is_empty().then(|| target::ARCHITECTURE.to_owned()));
    let gpus = gpus.iter().filter(|_| lists_gpus).map(|gpu| match gpu.split_once(':') {
        Some((processor, _)) if !with_features => processor,
        _ => gpu,
    });
    let mut lines = lists_cpu.then_some(gpu::HOST_AGENT).into_iter().chain(gpus);
    Ok(lines.try_for_each(|line| writeln!(io::stdout(), "{line}"))?)
}
