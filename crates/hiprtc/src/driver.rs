//! Runs `aqlgraph-hipcc` in a temporary directory.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use tempfile::TempDir;

pub struct Run {
    directory: TempDir,
    pub command: Command,
}

impl Run {
    pub fn new() -> io::Result<Self> {
        let directory = TempDir::with_prefix("aqlgraph-hiprtc-")?;
        // The library is in PREFIX/lib/aqlgraph.
        let mut command = Command::new(own_path()?.with_file_name("../../bin/aqlgraph-hipcc"));
        command.stdin(Stdio::null()).args(["--genco", "-o"]).arg(directory.path().join("code"));
        Ok(Self { directory, command })
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: &[u8]) -> io::Result<PathBuf> {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("it is in the directory"))?;
        fs::write(&path, contents).map(|()| path)
    }

    /// The code, unless the driver failed, and what the driver said.
    pub fn finish(&mut self) -> io::Result<(Option<Vec<u8>>, String)> {
        let output = self.command.output()?;
        let code = output.status.success().then(|| fs::read(self.path("code"))).transpose()?;
        Ok((code, String::from_utf8_lossy(&output.stderr).into_owned()))
    }
}

/// The file that this library was loaded from.
fn own_path() -> io::Result<PathBuf> {
    // SAFETY: the record is plain data, and `dladdr` leaves a loaded object's name in it.
    let name = unsafe {
        let mut record: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(own_path as *const c_void, &mut record);
        CStr::from_ptr(record.dli_fname)
    };
    Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize()
}
