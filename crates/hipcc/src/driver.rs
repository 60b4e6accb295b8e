//! Carries out a request: compiles each source, and links.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::compile::Compiler;
use crate::diagnostics::Reported;
use crate::flags::Scope;
use crate::request::{Goal, Input, Request, Sides};
use crate::source::Source;
use crate::toolchain::{self, HIP_VERSION, Prefix};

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
        let version = env!("CARGO_PKG_VERSION");
        writeln!(io::stdout(), "aqlgraph-hipcc {version}\nHIP version: {HIP_VERSION}")?;
        return succeed(Command::new(clang).arg("--version"));
    }
    if request.inputs.is_empty() {
        let is_query = |word: &String| {
            ["-print-", "--print-", "-dump"].iter().any(|start| word.starts_with(start))
        };
        ensure!(request.verbose || request.words.iter().any(is_query), "no input files");
        return succeed(Command::new(clang).args(&request.words));
    }
    check_files(request)?;

    let scratch = tempfile::Builder::new()
        .prefix("aqlgraph-hipcc-")
        .tempdir()
        .context("cannot make a temporary directory (see TMPDIR)")?;
    let prefix = Prefix::of_this_program()?;
    let session = Session { request, clang, prefix, scratch: scratch.path(), is_interrupted };
    let compiler = Compiler::new(&session, input)?;
    let objects = (request.sources().enumerate())
        .map(|(index, source)| compiler.compile(source, index))
        .collect::<Result<Vec<_>>>()?;
    if request.goal == Goal::Link { session.link(&objects) } else { Ok(()) }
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
        request.sides != Sides::Host || request.goal != Goal::Link,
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
        let is_partial = request.has("-r");
        if !is_partial {
            let libraries = self.prefix.libraries()?;
            ensure!(
                !libraries.to_string_lossy().contains(':'),
                "a program cannot find a library in {}, as the path has a colon",
                libraries.display()
            );
            // New tags make it a RUNPATH, which LD_LIBRARY_PATH can override.
            command.arg("-Wl,--enable-new-dtags").arg("-L").arg(&libraries);
            command.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(&libraries);
        }
        let mut objects = objects.iter();
        for input in &request.inputs {
            match input {
                Input::Source(_) => command.args(objects.next()),
                Input::File(word) | Input::LinkFlag(word) => command.arg(word),
            };
        }
        if !is_partial {
            command.args(["-lamdhip64", "-pthread"]);
        }
        if let Some(output) = &request.output {
            command.arg("-o").arg(output);
        }
        self.start(&command)?;
        succeed(&mut command)
    }
}

fn succeed(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.code().is_some(), "{program} was stopped by {status}");
    ensure!(status.success(), Reported);
    Ok(())
}
