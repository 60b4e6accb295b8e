//! `-fgpu-rdc`: an object carries its device code as IR, and the link joins and compiles all of that.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol};

use crate::bundle::{self, Entry};
use crate::driver::{Session, succeed};
use crate::flags::Scope;
use crate::request::Input;
use crate::{gpu, toolchain};

/// Where `-fembed-offload-object` puts a file. The linker leaves it out of programs.
const SECTION: &str = ".llvm.offloading";
/// Starts the id of an entry of IR, which ends in a GPU's name or in [`CPU`].
const ID_PREFIX: &str = "aqlgraph-ir-";
pub const CPU: &str = "cpu";

/// Host code refers to the linked bundle, and to one handle for it, by names that start so.
const BUNDLE: &str = "__hip_fatbin";
const HANDLE: &str = "__hip_gpubin_handle";

pub fn entry(target: &str, ir: Vec<u8>) -> Entry {
    Entry { id: format!("{ID_PREFIX}{target}"), code: ir }
}

/// The device code among a link's inputs. All of an archive's counts, as with AMD's tools.
#[derive(Default)]
pub struct DeviceCode {
    /// Each source's IR, for each of its targets.
    units: Vec<Vec<Entry>>,
    wanted_symbols: BTreeSet<String>,
}

impl DeviceCode {
    /// `objects` were compiled for this link.
    pub fn gather(session: &Session, objects: &[PathBuf]) -> Result<Self> {
        let mut code = Self::default();
        let inputs = &session.request.inputs;
        let files = inputs.iter().filter_map(|input| match input {
            // A shared library's device code was linked with it.
            Input::File(path) if !path.ends_with(".so") => Some(PathBuf::from(path)),
            _ => None,
        });
        for path in objects.iter().cloned().chain(files).chain(named_archives(inputs)) {
            code.add_file(&path).with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(code)
    }

    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    fn add_file(&mut self, path: &Path) -> Result<()> {
        let bytes = fs::read(path)?;
        let Ok(archive) = ArchiveFile::parse(&*bytes) else { return self.add_object(&bytes) };
        for member in archive.members() {
            let member = member?;
            if member.is_thin() {
                self.add_object(&fs::read(path.with_file_name(str::from_utf8(member.name())?))?)?;
            } else {
                self.add_object(member.data(&*bytes)?)?;
            }
        }
        Ok(())
    }

    /// What is no ELF file is either device code alone, or the linker's to read.
    fn add_object(&mut self, bytes: &[u8]) -> Result<()> {
        let Ok(file) = object::File::parse(bytes) else {
            self.add_units(bytes);
            return Ok(());
        };
        for section in file.sections().filter(|section| section.name() == Ok(SECTION)) {
            self.add_units(section.data()?);
        }
        let undefined = file.symbols().filter(ObjectSymbol::is_undefined);
        let names = undefined.filter_map(|symbol| symbol.name().ok());
        let wanted = names.filter(|name| name.starts_with(BUNDLE) || name.starts_with(HANDLE));
        self.wanted_symbols.extend(wanted.map(String::from));
        Ok(())
    }

    /// A partial link puts several end to end, with zeros between them.
    fn add_units(&mut self, mut bytes: &[u8]) {
        while let Some((unit, length)) = bundle::unpack(bytes) {
            // Build systems often name an archive twice.
            if unit.iter().all(|it| it.id.starts_with(ID_PREFIX)) && !self.units.contains(&unit) {
                self.units.push(unit);
            }
            let padding = bytes[length..].iter().take_while(|&&byte| byte == 0).count();
            bytes = &bytes[length + padding..];
        }
    }

    /// A bundle of code for each target that all the sources were compiled for.
    pub fn link(&self, session: &Session) -> Result<Vec<u8>> {
        ensure!(!self.is_empty(), "no input has device code that was compiled with -fgpu-rdc");
        let mut entries = Vec::new();
        let ids: BTreeSet<_> = self.units.iter().flatten().map(|entry| &entry.id).collect();
        for id in ids {
            let target = &id[ID_PREFIX.len()..];
            let parts = self.units.iter().map(|unit| unit.iter().find(|entry| entry.id == *id));
            let Some(parts) = parts.collect::<Option<Vec<_>>>() else {
                let message = format!("no code for {target} is linked, as some objects have none");
                crate::tell("warning", &message);
                continue;
            };
            let scratch = tempfile::tempdir_in(session.scratch)?;
            let ir = join(session, &parts, scratch.path())?;
            entries.push(match target {
                CPU => Entry::cpu(session.cpu_library(&ir, scratch.path())?),
                _ => Entry::gpu(target, code_object(session, &ir, target)?),
            });
        }
        Ok(bundle::pack(&entries))
    }

    /// Writes an assembler source that defines what the host's code wants, and returns its path.
    pub fn embed(&self, session: &Session) -> Result<PathBuf> {
        let [bundle, source] = ["linked.hipfb", "linked.s"].map(|name| session.scratch.join(name));
        fs::write(&bundle, self.link(session)?)?;
        let labels = |start| {
            let names = self.wanted_symbols.iter().filter(|name| name.starts_with(start));
            names
                .map(|name| format!(".globl {name}\n.hidden {name}\n{name}:\n"))
                .collect::<String>()
        };
        let mut text = String::from(".section .note.GNU-stack,\"\",@progbits\n");
        let bundle = bundle.to_str().context("the temporary directory's path is not UTF-8")?;
        writeln!(
            text,
            ".section .hip_fatbin,\"a\"\n.p2align 12\n{}.incbin {bundle:?}",
            labels(BUNDLE)
        )?;
        writeln!(text, ".bss\n.p2align 3\n{}.zero 8", labels(HANDLE))?;
        fs::write(&source, text)?;
        Ok(source)
    }
}

/// The archives that `-l` finds in the directories of `-L`.
fn named_archives(inputs: &[Input]) -> Vec<PathBuf> {
    let mut words = inputs.iter().filter_map(|input| match input {
        Input::LinkFlag(word) => Some(word.as_str()),
        _ => None,
    });
    let (mut directories, mut names) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        let (list, value) = match word.split_at_checked(2) {
            Some(("-L", value)) => (&mut directories, value),
            Some(("-l", value)) => (&mut names, value),
            _ => continue,
        };
        list.extend(if value.is_empty() { words.next() } else { Some(value) });
    }
    let find = |name: &str| {
        let file = name.strip_prefix(':').map_or_else(|| format!("lib{name}.a"), String::from);
        directories.iter().map(|it| Path::new(it).join(&file)).find(|path| path.is_file())
    };
    names.into_iter().filter_map(find).collect()
}

fn join(session: &Session, parts: &[&Entry], scratch: &Path) -> Result<PathBuf> {
    let joined = scratch.join("joined.ll");
    let mut command = Command::new(toolchain::find_tool(&session.clang, "llvm-link")?);
    command.args(["-S", "-o"]).arg(&joined);
    for (index, part) in parts.iter().enumerate() {
        let path = scratch.join(index.to_string());
        fs::write(&path, &part.code)?;
        command.arg(path);
    }
    session.start(&command)?;
    succeed(&mut command).map(|()| joined)
}

fn code_object(session: &Session, ir: &Path, target: &str) -> Result<Vec<u8>> {
    let output = ir.with_extension("hsaco");
    let mut command = Command::new(&session.clang);
    command.args(["--target=amdgcn-amd-amdhsa", &format!("-mcpu={target}"), "-nogpulib", "-O3"]);
    let levels = session.request.flags(&[Scope::Device]).filter(|flag| flag.starts_with("-O"));
    command.args(levels).args(["-mllvm", "-amdgpu-internalize-symbols"]);
    command.args(gpu::work_rounds(toolchain::major_version(&session.clang)?));
    session.start(command.arg(ir).arg("-o").arg(&output))?;
    succeed(&mut command)?;
    Ok(fs::read(output)?)
}
