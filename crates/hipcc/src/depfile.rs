//! Dependencies for Make. Host and device code may include different headers, and both count.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::output;
use crate::request::Request;
use crate::source::Source;

pub struct Depfile {
    flags: Vec<OsString>,
    /// Where the passes' rules are gathered, if they are written while compiling.
    path: Option<PathBuf>,
    scratch: PathBuf,
    parts: Vec<PathBuf>,
}

impl Depfile {
    pub fn new(request: &Request, source: &Source, scratch: &Path) -> Self {
        let wanted = &request.dependencies;
        let mut flags: Vec<OsString> = wanted.flags.iter().map(Into::into).collect();
        let mut path = None;
        if let Some(flag) = &wanted.instead {
            flags.push(flag.into());
            flags.extend(wanted.file.iter().flat_map(|file| ["-MF".into(), file.into()]));
        } else if let Some(flag) = &wanted.while_compiling {
            let target = request.output.clone().unwrap_or_else(|| source.output_name("o"));
            path = Some(wanted.file.clone().unwrap_or_else(|| target.with_extension("d")));
            flags.push(flag.into());
            if !wanted.names_target {
                flags.extend(["-MQ".into(), target.into()]);
            }
        }
        Self { flags, path, scratch: scratch.to_owned(), parts: Vec::new() }
    }

    pub fn flags_for_pass(&mut self) -> Vec<OsString> {
        let mut flags = self.flags.clone();
        if self.path.is_some() {
            let part = self.scratch.join(format!("{}.d", self.parts.len()));
            flags.extend(["-MF".into(), part.clone().into()]);
            self.parts.push(part);
        }
        flags
    }

    pub fn finish(self) -> Result<()> {
        // An assembler source gets no rule.
        let parts = self.parts.iter().filter(|part| part.exists());
        let mut rules = parts.map(fs::read).collect::<Result<Vec<_>, _>>()?;
        rules.dedup();
        self.path.map_or(Ok(()), |path| output::write(&path, &rules.concat()))
    }
}
