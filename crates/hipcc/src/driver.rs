//! Carries out a request: compiles each source, and links.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::compile::{Compiler, joined};
use crate::diagnostics::Reported;
use crate::flags::Scope;
use crate::output;
use crate::relocatable::DeviceCode;
use crate::request::{Goal, Input, Request, Sides};
use crate::rocm::Role;
use crate::source::{Language, Source};
use crate::toolchain::{self, Prefix, hip_version_with_hash};

/// What every step of one run works with.
pub struct Session<'a> {
    pub request: &'a Request,
    pub clang: PathBuf,
    pub prefix: Prefix,
    pub scratch: &'a Path,
    is_interrupted: &'a dyn Fn() -> bool,
}

/// The source named `-`, which is kept because each pass reads it anew.
pub fn standard_input(request: &Request) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    if request.sources().any(Source::is_standard_input) {
        io::stdin().read_to_end(&mut text).context("cannot read standard input")?;
    }
    Ok(text)
}

pub fn run(request: &Request, input: &[u8], is_interrupted: &dyn Fn() -> bool) -> Result<()> {
    if request.goal == Goal::Help {
        return Ok(io::stdout().write_all(include_bytes!("help.txt"))?);
    }
    let clang = toolchain::find_clang()?;
    if request.goal == Goal::Version {
        return print_version(&clang, request.role);
    }
    let prefix = Prefix::of_this_program()?;
    if request.inputs.is_empty() {
        let is_query = |word: &String| {
            ["-print-", "--print-", "-dump"].iter().any(|start| word.starts_with(start))
        };
        ensure!(request.verbose || request.words.iter().any(is_query), "no input files");
        // CMake takes ROCm's place from what clang says here.
        let rocm = prefix.rocm().map(|rocm| joined("--rocm-path=", &rocm));
        return succeed(Command::new(clang).args(rocm).args(&request.words));
    }
    let links_device_code = request.sides == Sides::Device && request.sources().next().is_none();
    if !links_device_code {
        check_files(request)?;
    }

    let scratch = tempfile::Builder::new()
        .prefix("aqlgraph-hipcc-")
        .tempdir()
        .context("cannot make a temporary directory (see TMPDIR)")?;
    let session = Session { request, clang, prefix, scratch: scratch.path(), is_interrupted };
    if links_device_code {
        let output = request.output.as_deref().unwrap_or(Path::new("a.hsaco"));
        return output::write(output, &DeviceCode::gather(&session, &[])?.link(&session)?);
    }
    let compiler = Compiler::new(&session, input)?;
    let objects = (request.sources().enumerate())
        .map(|(index, source)| compiler.compile(source, index))
        .collect::<Result<Vec<_>>>()?;
    if request.goal == Goal::Link { session.link(&objects) } else { Ok(()) }
}

/// Build systems take the first version that they see for HIP's, or from ROCm's clang for clang's.
fn print_version(clang: &Path, role: Role) -> Result<()> {
    if role != Role::Clang {
        writeln!(io::stdout(), "HIP version: {}", hip_version_with_hash())?;
    }
    succeed(Command::new(clang).arg("--version"))?;
    Ok(writeln!(io::stdout(), "aqlgraph-hipcc {}", env!("CARGO_PKG_VERSION"))?)
}

fn check_files(request: &Request) -> Result<()> {
    let output = request.output.as_ref().filter(|path| path.is_file());
    let output = output.and_then(|path| path.canonicalize().ok());
    for input in &request.inputs {
        let path = match input {
            Input::Source(source) if !source.is_standard_input() => &source.path,
            Input::File(path) => path,
            _ => continue,
        };
        let real = Path::new(path).canonicalize().with_context(|| format!("cannot read {path}"))?;
        ensure!(!real.is_dir(), "{path} is a directory");
        ensure!(Some(real) != output, "{path} is both an input and the output");
        if request.goal != Goal::Link && matches!(input, Input::File(_)) {
            let message =
                format!("{path} is not used: nothing is linked (`-x hip` names a source)");
            crate::tell("warning", &message);
        }
    }
    match request.sources().count() {
        _ if request.goal == Goal::Link => {}
        0 => bail!("no source files"),
        1 => {}
        count => ensure!(request.output.is_none(), "-o names one file, but {count} would be made"),
    }
    ensure!(
        (request.sides, request.goal) != (Sides::Host, Goal::Link)
            || request.sources().all(|source| source.language != Language::Hip),
        "a program without device code could not launch its kernels: compile host code with -c"
    );
    Ok(())
}

impl Session<'_> {
    /// Announces a command that is about to run.
    pub fn start(&self, command: &Command) -> Result<()> {
        ensure!(!(self.is_interrupted)(), Reported);
        if self.request.verbose {
            writeln!(io::stderr(), "{command:?}")?;
        }
        Ok(())
    }

    fn link(&self, objects: &[PathBuf]) -> Result<()> {
        let request = self.request;
        let mut command = Command::new(&self.clang);
        command.args(["--driver-mode=g++", "-Qunused-arguments"]);
        command.args(request.flags(&[Scope::Host])).args(request.verbose.then_some("-v"));
        let is_partial = request.has("-r") || request.has("--emit-static-lib");
        if !is_partial {
            let libraries = self.prefix.libraries()?;
            ensure!(
                !libraries.to_string_lossy().contains(':'),
                "a program cannot find a library in {}, as the path has a colon",
                libraries.display()
            );
            // New tags make it a RUNPATH, which LD_LIBRARY_PATH can override.
            search(command.arg("-Wl,--enable-new-dtags"), &libraries);
        }
        if !is_partial {
            let code = DeviceCode::gather(self, objects)?;
            command.args((!code.is_empty()).then(|| code.embed(self)).transpose()?);
        }
        let mut objects = objects.iter();
        for input in &request.inputs {
            match input {
                Input::Source(_) => command.args(objects.next()),
                Input::File(word) | Input::LinkFlag(word) => command.arg(word),
            };
        }
        if !is_partial {
            // After the user's directories, which may hold AMD's own.
            if request.role != Role::Own {
                search(&mut command, &self.prefix.rocm()?.join("lib"));
            }
            command.args(["-lamdhip64", "-pthread"]);
        }
        if let Some(output) = &request.output {
            command.arg("-o").arg(output);
        }
        self.start(&command)?;
        succeed(&mut command)
    }
}

/// Has both the link and the program look for libraries in `directory`.
fn search(link: &mut Command, directory: &Path) {
    link.arg("-L").arg(directory).args(["-Xlinker", "-rpath", "-Xlinker"]).arg(directory);
}

pub fn succeed(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.code().is_some(), "{program} was stopped by {status}");
    ensure!(status.success(), Reported);
    Ok(())
}
