//! Compiles one source: a pass for each device, and one for the host that embeds their code.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::bundle::{self, Entry};
use crate::cache;
use crate::cpu;
use crate::depfile::Depfile;
use crate::diagnostics::{Diagnostics, Reported};
use crate::driver::Session;
use crate::flags::{self, Scope};
use crate::gpu::Gpus;
use crate::output;
use crate::registration;
use crate::relocatable;
use crate::request::{Goal, Request, Sides};
use crate::rocm::Role;
use crate::source::{Language, Source};
use crate::target;
use crate::toolchain::{self, hip_version};

#[derive(Clone, Copy)]
enum Pass<'a> {
    Host,
    Cpu,
    Gpu(&'a str),
}

pub struct Compiler<'a> {
    session: &'a Session<'a>,
    standard_input: &'a [u8],
    gpus: Gpus,
}

impl<'a> Compiler<'a> {
    pub fn new(session: &'a Session<'a>, standard_input: &'a [u8]) -> Result<Self> {
        let request = session.request;
        let has_device_code = request.sources().any(|source| source.language == Language::Hip)
            && (request.sides == Sides::Device
                || request.sides == Sides::Both && request.goal != Goal::Preprocess);
        let gpus = if has_device_code { Gpus::choose(session)? } else { Gpus::default() };
        Ok(Self { session, standard_input, gpus })
    }

    /// Returns the path of the output.
    pub fn compile(&self, source: &Source, index: usize) -> Result<PathBuf> {
        let request = self.session.request;
        let scratch = self.session.scratch.join(index.to_string());
        fs::create_dir(&scratch)?;
        if source.is_standard_input() {
            fs::write(scratch.join("stdin"), self.standard_input)?;
        }
        let output = match (request.goal, &request.output) {
            (Goal::Link, _) => scratch.join(source.output_name("o")),
            (_, Some(output)) => output.clone(),
            (Goal::Preprocess | Goal::CheckSyntax, None) => "-".into(),
            (Goal::Assembly, None) => source.output_name("s"),
            (_, None) if request.sides == Sides::Device => source.output_name("hsaco"),
            (_, None) => source.output_name("o"),
        };
        let mut unit = Unit {
            session: self.session,
            request,
            gpus: &self.gpus,
            source,
            id: request.unit_id.clone().unwrap_or_else(|| unit_id(request, source, index)),
            depfile: Depfile::new(request, source, &scratch),
            diagnostics: Diagnostics::default(),
            scratch,
        };
        unit.build(&output)?;
        unit.depfile.finish()?;
        Ok(output)
    }
}

/// Names a compilation's symbols apart from those of all others, the same way each time.
fn unit_id(request: &Request, source: &Source, index: usize) -> String {
    cache::digest((std::path::absolute(&source.path).ok(), &request.words, index))
}

struct Unit<'a> {
    session: &'a Session<'a>,
    request: &'a Request,
    gpus: &'a Gpus,
    source: &'a Source,
    id: String,
    depfile: Depfile,
    diagnostics: Diagnostics,
    scratch: PathBuf,
}

impl<'a> Unit<'a> {
    fn build(&mut self, output: &Path) -> Result<()> {
        let is_hip = self.source.language == Language::Hip;
        let gpus = self.gpus.targets.iter().map(|target| Pass::Gpu(target));
        match (self.request.sides, self.request.goal) {
            (Sides::Device, goal) => {
                ensure!(is_hip, "{} has no device code, as it is not HIP", self.source.path);
                if goal == Goal::Object {
                    return self.device_code_alone(output);
                }
                let targets = &self.gpus.targets;
                ensure!(targets.len() <= 1, "name one GPU for this kind of output");
                let is_for_cpu = targets.is_empty();
                ensure!(
                    !is_for_cpu || goal != Goal::Assembly,
                    "only a GPU's code can be written as assembly: name one with --offload-arch"
                );
                let pass = if is_for_cpu { Pass::Cpu } else { Pass::Gpu(&targets[0]) };
                self.last_pass(pass, &[], output)
            }
            (Sides::Both, Goal::CheckSyntax) if is_hip => {
                for pass in [Pass::Cpu].into_iter().chain(gpus).chain([Pass::Host]) {
                    self.last_pass(pass, &[], output)?;
                }
                Ok(())
            }
            (Sides::Both, goal) if is_hip && goal != Goal::Preprocess => {
                self.host_and_device_code(output)
            }
            _ => self.last_pass(Pass::Host, &[], output),
        }
    }

    fn host_and_device_code(&mut self, output: &Path) -> Result<()> {
        let (entries, bundle) = (self.device_code()?, self.scratch.join("device.hipfb"));
        fs::write(&bundle, bundle::pack(&entries))?;
        let embed = joined("-fembed-offload-object=", &bundle);
        let mut flags = vec![OsStr::new("-Xclang")];
        if self.request.is_relocatable {
            // The link could not read device code out of bitcode.
            flags.extend([&embed, OsStr::new("-fno-lto")]);
        } else {
            flags.extend(["-fcuda-include-gpubinary", "-Xclang"].map(OsStr::new));
            flags.push(bundle.as_os_str());
        }
        if entries.iter().all(|entry| entry.code.is_empty()) {
            return self.last_pass(Pass::Host, &flags, output);
        }
        // Found by a search, the header counts as the system's, also beside AMD's headers.
        let headers = joined("-idirafter", &self.session.prefix.headers()?);
        flags.extend([&headers, OsStr::new("-include"), OsStr::new(registration::HEADER)]);
        self.last_pass(Pass::Host, &flags, output)?;
        registration::move_first(output)
    }

    fn device_code_alone(&mut self, output: &Path) -> Result<()> {
        let mut entries = self.device_code()?;
        let bytes = if self.request.without_bundle {
            ensure!(entries.len() <= 2, "code for several GPUs needs a bundle");
            entries.pop().map(|entry| entry.code).unwrap_or_default()
        } else {
            bundle::pack(&entries)
        };
        output::write(output, &bytes)
    }

    /// The CPU's code, and then each GPU's.
    fn device_code(&mut self) -> Result<Vec<Entry>> {
        if !self.gpus.targets.is_empty() {
            // Clang would say only that some command was not found.
            toolchain::find_tool(&self.session.clang, "lld")?;
        }
        let is_relocatable = self.request.is_relocatable;
        let mut entries = vec![self.cpu_code()?];
        for target in &self.gpus.targets {
            let path = self.scratch.join("gpu.hsaco");
            let mut command = self.clang(Pass::Gpu(target))?;
            command.args(is_relocatable.then_some("-emit-llvm"));
            self.run(command.args(["-c", "-o"]).arg(&path))?;
            let entry = if is_relocatable { relocatable::entry } else { Entry::gpu };
            entries.push(entry(target, fs::read(&path)?));
        }
        Ok(entries)
    }

    fn cpu_code(&mut self) -> Result<Entry> {
        let ir = self.scratch.join("gcn.ll");
        let mut command = self.clang(Pass::Cpu)?;
        self.run(command.args(cpu::FRONT_END_FLAGS).arg("-o").arg(&ir))?;
        if let Some(path) = &self.request.device_ir {
            output::write(path, &fs::read(&ir)?)?;
        }
        if self.request.is_relocatable {
            return Ok(relocatable::entry(relocatable::CPU, fs::read(&ir)?));
        }
        let library = self.session.cpu_library(&ir, &self.scratch);
        library.map(Entry::cpu).with_context(|| self.source.path.clone())
    }

    /// Runs the pass that writes what the user asked for.
    fn last_pass(&mut self, pass: Pass, flags: &[&OsStr], output: &Path) -> Result<()> {
        let mut command = self.clang(pass)?;
        command.args(flags).args(self.request.verbose.then_some("-v"));
        match self.request.goal {
            Goal::CheckSyntax => command.arg("-fsyntax-only"),
            Goal::Preprocess => command.args(["-E", "-o"]).arg(output),
            Goal::Assembly => command.args(["-S", "-o"]).arg(output),
            _ => command.args(["-c", "-o"]).arg(output),
        };
        self.run(&mut command)
    }

    /// A command with the defaults, and then the user's flags, which override them.
    fn clang(&mut self, pass: Pass) -> Result<Command> {
        let (request, language) = (self.request, &self.source.language);
        let headers = self.headers()?;
        let mut command = Command::new(&self.session.clang);
        command.args(["-Qunused-arguments", "-D__HIP_PLATFORM_AMD__"]);
        let is_plain_clang = request.role == Role::Clang && matches!(pass, Pass::Host);
        command.args((!is_plain_clang).then_some("-O3"));
        command.args(io::stderr().is_terminal().then_some("-fcolor-diagnostics"));
        if language.is_cpp() {
            command.arg(format!("-std={}", request.cpp_standard.as_deref().unwrap_or("gnu++17")));
        } else {
            command.args(request.c_standard.iter().map(|standard| format!("-std={standard}")));
        }
        if *language == Language::Hip {
            // Naming the headers' place as ROCm's keeps clang from looking for another.
            command.arg(joined("--rocm-path=", &headers));
            command.arg(format!("--hip-version={}", hip_version()));
            // The new offload driver leaves kernels to be registered at link time.
            command.arg("--no-offload-new-driver");
            command.args(["-fuse-cuid=none", "-Xclang", &format!("-cuid={}", self.id)]);
            command.args(request.is_relocatable.then_some("-fgpu-rdc"));
            self.select_target(pass, &mut command);
        } else if request.has("-fgpu-default-stream=per-thread") {
            command.arg("-DHIP_API_PER_THREAD_DEFAULT_STREAM");
        }
        command.args(request.flags(match pass {
            Pass::Host => &[Scope::Host],
            Pass::Cpu => &[Scope::Device],
            Pass::Gpu(_) => &[Scope::Device, Scope::Gpu],
        }));
        // Its hidden arguments lie elsewhere, and clang has no macro that says so.
        let is_version_4 = request.has("-mcode-object-version=4");
        command.args(is_version_4.then_some("-D__AQLGRAPH_CODE_OBJECT_V4__"));
        command.args(self.depfile.flags_for_pass());
        command.arg("-isystem").arg(headers).args(["-x", language.name(), &self.source.path]);
        Ok(command)
    }

    fn select_target(&self, pass: Pass, command: &mut Command) {
        if !matches!(pass, Pass::Host) {
            command.args(flags::ALLOW_UNSET_ARGUMENTS);
        }
        match pass {
            // Clang would warn that the stand-in has no sanitizers, which fails under `-Werror`.
            Pass::Host => command.args([
                "--cuda-host-only",
                "-nogpulib",
                target::STAND_IN,
                "-Wno-option-ignored",
            ]),
            Pass::Cpu => command
                .args(["--cuda-device-only", "--no-gpu-bundle-output", "-nogpulib"])
                .args(target::flags()),
            Pass::Gpu(target) => command
                .args(["--cuda-device-only", "--no-gpu-bundle-output", "-mcode-object-version=5"])
                .arg(format!("--offload-arch={target}"))
                .args(self.gpus.work_rounds)
                .args(self.gpus.libraries.iter().map(|at| joined("--rocm-device-lib-path=", at))),
        };
    }

    /// AMD's headers where `--rocm-path` has them, and otherwise ours.
    fn headers(&self) -> Result<PathBuf> {
        match self.request.rocm_path.as_ref().map(|rocm| rocm.join("include")) {
            Some(headers) if headers.join("hip/hip_runtime.h").exists() => Ok(headers),
            _ if self.request.role == Role::Own => self.session.prefix.headers(),
            _ => Ok(self.session.prefix.rocm()?.join("include")),
        }
    }

    fn run(&mut self, command: &mut Command) -> Result<()> {
        self.session.start(command)?;
        if self.source.is_standard_input() {
            command.stdin(File::open(self.scratch.join("stdin"))?);
        }
        let clang = self.session.clang.display();
        let output = command.stdout(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot run {clang}"))?;
        self.diagnostics.show(&output.stderr);
        ensure!(output.status.code().is_some(), "{clang} was stopped by {}", output.status);
        ensure!(output.status.success(), Reported);
        Ok(())
    }
}

impl Session<'_> {
    /// The shared object for the CPU that `ir`, a GPU's, becomes.
    pub fn cpu_library(&self, ir: &Path, scratch: &Path) -> Result<Vec<u8>> {
        let library = scratch.join("device.so");
        let tuning = self.request.flags(&[Scope::Device]).filter(|flag| flags::tunes_code(flag));
        cpu::build(&cpu::Job {
            clang: &self.clang,
            opt: &toolchain::find_tool(&self.clang, "opt")?,
            ir,
            output: &library,
            is_module: self.request.sides == Sides::Device,
            scratch,
            reports_schedules: self.request.reports_schedules,
            flags: &tuning.map(OsString::from).collect::<Vec<_>>(),
        })?;
        Ok(fs::read(&library)?)
    }
}

pub fn joined(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].into_iter().collect()
}
