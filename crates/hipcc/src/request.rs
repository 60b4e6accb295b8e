//! What the command line asks for.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::flags::{self, Scope};
use crate::gpu;
use crate::rocm::Role;
use crate::source::{Language, Source};

/// The step to stop after. Of several, the earliest wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Goal {
    Help,
    Version,
    Preprocess,
    CheckSyntax,
    Assembly,
    Object,
    #[default]
    Link,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sides {
    #[default]
    Both,
    Host,
    Device,
}

#[derive(Debug)]
pub enum Input {
    Source(Source),
    /// An object, an archive or a shared library.
    File(String),
    LinkFlag(String),
}

#[derive(Debug, Default)]
pub struct Dependencies {
    /// `-MD` or `-MMD`: they are written while compiling.
    pub while_compiling: Option<String>,
    /// `-M` or `-MM`: they take the place of the preprocessor's output.
    pub instead: Option<String>,
    pub file: Option<PathBuf>,
    pub names_target: bool,
    pub flags: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Request {
    pub role: Role,
    pub goal: Goal,
    pub sides: Sides,
    pub inputs: Vec<Input>,
    pub output: Option<PathBuf>,
    pub dependencies: Dependencies,
    pub c_standard: Option<String>,
    pub cpp_standard: Option<String>,
    pub gpus: Vec<String>,
    pub rocm_path: Option<PathBuf>,
    pub device_library_path: Option<PathBuf>,
    pub unit_id: Option<String>,
    /// Where the CPU's device code is to be kept as clang wrote it.
    pub device_ir: Option<PathBuf>,
    /// `-fgpu-rdc`: device code is linked across sources.
    pub is_relocatable: bool,
    pub without_bundle: bool,
    pub verbose: bool,
    pub reports_schedules: bool,
    /// The whole command line.
    pub words: Vec<String>,
    flags: Vec<(Scope, String)>,
    language: Option<Language>,
}

impl Request {
    pub fn parse(role: Role, words: Vec<String>) -> Result<Self> {
        let mut request = Self { role, ..Self::default() };
        let mut rest = words.iter().map(String::as_str);
        while let Some(word) = rest.next() {
            if word == "-" || !word.starts_with('-') {
                request.add_file(word)?;
            } else if flags::takes_value(word) {
                let value = rest.next().with_context(|| format!("{word} needs a value"))?;
                if !request.set(word, value)? {
                    request.hand_on(flags::scope(word), &[word, value]);
                }
            } else if !request.switch(word)? {
                match split_joined(word) {
                    Some((name, value)) if request.set(name, value)? => {}
                    _ => request.hand_on(flags::scope(word), &[word]),
                }
            }
        }
        request.words = words;
        Ok(request)
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.inputs.iter().filter_map(|input| match input {
            Input::Source(source) => Some(source),
            _ => None,
        })
    }

    /// The flags for every step, and those of `scopes`, in the user's order.
    pub fn flags<'a>(&'a self, scopes: &'a [Scope]) -> impl Iterator<Item = &'a str> {
        self.flags
            .iter()
            .filter(|(scope, _)| *scope == Scope::Everywhere || scopes.contains(scope))
            .map(|(_, flag)| flag.as_str())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word == flag)
    }

    fn add_file(&mut self, path: &str) -> Result<()> {
        // `-x hip main.cpp util.o` is common in Makefiles, and nobody means `util.o` as source.
        let is_built = [".o", ".a", ".so"].iter().any(|end| path.ends_with(end));
        let named = self.language.clone().filter(|_| !is_built);
        let path = path.to_owned();
        self.inputs.push(match named.or_else(|| Language::of_file(&path, self.role)) {
            Some(language) => Input::Source(Source { path, language }),
            None if path == "-" => bail!("name the language of standard input, as in `-x hip -`"),
            None => Input::File(path),
        });
        Ok(())
    }

    /// Takes a flag that has no value, if it is one of the driver's own.
    fn switch(&mut self, flag: &str) -> Result<bool> {
        match flag {
            "--help" | "-help" | "-h" => self.stop_after(Goal::Help),
            "--version" => self.stop_after(Goal::Version),
            "--report-schedules" => self.reports_schedules = true,
            "-E" => self.stop_after(Goal::Preprocess),
            "-fsyntax-only" => self.stop_after(Goal::CheckSyntax),
            "-S" => self.stop_after(Goal::Assembly),
            "-c" => self.stop_after(Goal::Object),
            "--genco" | "-genco" | "--cuda-device-only" | "--offload-device-only" => {
                self.sides = Sides::Device;
                self.stop_after(Goal::Object);
            }
            "--cuda-host-only" | "--offload-host-only" => self.sides = Sides::Host,
            "--no-gpu-bundle-output" => self.without_bundle = true,
            "--gpu-bundle-output" => self.without_bundle = false,
            "-M" | "-MM" => {
                self.dependencies.instead = Some(flag.to_owned());
                self.stop_after(Goal::Preprocess);
            }
            "-MD" | "-MMD" => self.dependencies.while_compiling = Some(flag.to_owned()),
            "-MP" | "-MG" => self.dependencies.flags.push(flag.to_owned()),
            "-v" | "--verbose" => self.verbose = true,
            // These change how hipcc goes about it, and not what a program does.
            "--hip-link" | "--offload-compress" | "--no-offload-compress" => {}
            "-save-temps" | "--save-temps" | "-###" => bail!("{flag} is not supported; try -v"),
            "-fgpu-rdc" | "-fcuda-rdc" => self.is_relocatable = true,
            "-fno-gpu-rdc" | "-fno-cuda-rdc" => self.is_relocatable = false,
            "-static" | "-static-pie" => {
                bail!("{flag} is not supported: the HIP library is a shared library")
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Takes a flag and its value, if it is one of the driver's own.
    fn set(&mut self, name: &str, value: &str) -> Result<bool> {
        match name {
            "-o" | "--output" => self.output = Some(value.into()),
            "-x" => self.language = Language::named(value),
            "-std" | "--std" if value.contains("++") => self.cpp_standard = Some(value.to_owned()),
            "-std" | "--std" => self.c_standard = Some(value.to_owned()),
            "-MF" => self.dependencies.file = Some(value.into()),
            "-MT" | "-MQ" => {
                self.dependencies.names_target = true;
                self.dependencies.flags.extend([name.to_owned(), value.to_owned()]);
            }
            "--offload-arch" | "--amdgpu-target" | "--cuda-gpu-arch" => {
                for target in value.split(',') {
                    self.gpus.push(gpu::canonical_target(target)?);
                }
            }
            "--no-offload-arch" if value == "all" => self.gpus.clear(),
            "--no-offload-arch" => {
                let target = gpu::canonical_target(value)?;
                self.gpus.retain(|gpu| *gpu != target);
            }
            "--rocm-path" | "--hip-path" => self.rocm_path = Some(value.into()),
            "--rocm-device-lib-path" | "--hip-device-lib-path" => {
                self.device_library_path = Some(value.into());
            }
            // AMD's clang alone has it, and it changes no output.
            "-parallel-jobs" => {}
            "--keep-device-ir" => self.device_ir = Some(value.into()),
            "-cuid" => self.unit_id = Some(value.to_owned()),
            "-Xarch_host" => self.hand_on(Scope::Host, &[value]),
            "-Xarch_device" if flags::scope(value) == Scope::Gpu => {
                self.hand_on(Scope::Gpu, &[value]);
            }
            "-Xarch_device" => self.hand_on(Scope::Device, &[value]),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn hand_on(&mut self, scope: Scope, words: &[&str]) {
        for &word in words {
            match scope {
                Scope::Link => self.inputs.push(Input::LinkFlag(word.to_owned())),
                _ => self.flags.push((scope, word.to_owned())),
            }
        }
    }

    fn stop_after(&mut self, goal: Goal) {
        if goal < self.goal {
            self.goal = goal;
        }
    }
}

/// The name and value of `-ofile` or `--name=value`.
fn split_joined(word: &str) -> Option<(&str, &str)> {
    ["-o", "-x", "-MF", "-MT", "-MQ"]
        .into_iter()
        .find_map(|name| Some((name, word.strip_prefix(name)?)))
        .or_else(|| word.split_once('='))
}
