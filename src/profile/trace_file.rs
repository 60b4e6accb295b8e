//! `AQLGRAPH_TRACE`: one file that all of a process's devices write to as they run.

use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use super::chrome::TraceEncoder;
use super::{Delivery, LaunchInfo, LaunchTrace, Mailbox, Observer, Profile, TRACE_CLOSING};
use crate::error::{Error, ErrorKind, Result};
use crate::process::{self, Draining, PerProcess};
use crate::sync::lock;

/// `pattern` with each `%p` replaced by `process`.
pub fn trace_path(pattern: &Path, process: u32) -> PathBuf {
    let mut rest = pattern.as_os_str().as_encoded_bytes();
    let mut path = Vec::new();
    while let Some(at) = rest.windows(2).position(|pair| pair == b"%p") {
        path.extend(rest[..at].iter().chain(process.to_string().as_bytes()));
        rest = &rest[at + 2..];
    }
    path.extend(rest);
    // SAFETY: these are the bytes of an `OsStr`, with ASCII text in place of ASCII text.
    unsafe { OsStr::from_encoded_bytes_unchecked(&path) }.into()
}

/// One device's way into the file. When the device goes, all its records are there.
pub(super) struct Tracer {
    mailbox: Mailbox,
    file: Arc<TraceFile>,
    device: u64,
}

impl Tracer {
    pub fn start(pattern: &Path, device: u64) -> Result<Self> {
        let path = trace_path(pattern, std::process::id());
        let file = TraceFile::at(&path).map_err(|why| {
            let message = format!("cannot write the AQLGRAPH_TRACE file {}: {why}", path.display());
            Error::new(ErrorKind::System, message)
        })?;
        let (mailbox, target) = (Mailbox::new(device, Delivery::Prompt), Arc::clone(&file));
        mailbox.serve(move |batch| target.append(batch))?;
        lock(&file.mailboxes).insert(device, mailbox.clone());
        Ok(Self { mailbox, file, device })
    }
}

impl Observer for Tracer {
    fn begin(&self, launch: &LaunchInfo) -> Box<dyn LaunchTrace> {
        self.mailbox.begin(launch)
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.mailbox.drain();
        lock(&self.file.mailboxes).remove(&self.device);
    }
}

/// It stays open until the process exits, so that a later device adds to it.
struct TraceFile {
    path: PathBuf,
    /// None once finished, or after a failure.
    writer: Mutex<Option<(TraceEncoder, Output)>>,
    mailboxes: Mutex<HashMap<u64, Mailbox>>,
}

impl TraceFile {
    fn at(path: &Path) -> io::Result<Arc<Self>> {
        static OPEN: PerProcess<Mutex<Vec<Arc<TraceFile>>>> = PerProcess::new();
        let mut open = lock(OPEN.get());
        if let Some(file) = open.iter().find(|file| file.path == path) {
            return Ok(Arc::clone(file));
        }
        let (mut encoder, mut output) = (TraceEncoder::new(), Output::create(path)?);
        encoder.encode(&Profile::default(), |text| output.write(text))?;
        let writer = Mutex::new(Some((encoder, output)));
        let file = Arc::new(Self { path: path.into(), writer, mailboxes: Mutex::default() });
        process::register(Arc::downgrade(&file) as _);
        open.push(Arc::clone(&file));
        Ok(file)
    }

    fn append(&self, batch: &Profile) {
        let mut writer = lock(&self.writer);
        if let Some((encoder, output)) = &mut *writer
            && let Err(why) = encoder.encode(batch, |text| output.write(text))
        {
            *writer = None;
            self.complain(&why);
        }
    }

    /// The program knows nothing of its trace, so there is no caller to tell.
    fn complain(&self, why: &io::Error) {
        let _ =
            writeln!(io::stderr(), "aqlgraph: the trace {} stops here: {why}", self.path.display());
    }
}

impl Draining for TraceFile {
    fn is_drained(&self) -> bool {
        true
    }

    fn finish(&self) {
        let mailboxes: Vec<Mailbox> = lock(&self.mailboxes).values().cloned().collect();
        mailboxes.iter().for_each(Mailbox::drain);
        if let Some((encoder, mut output)) = lock(&self.writer).take()
            && let Err(why) = output.write(&encoder.finish()).and_then(|()| output.close())
        {
            self.complain(&why);
        }
    }
}

/// A regular file is whole after every write: it ends with a closing that the next write replaces.
struct Output {
    file: File,
    is_regular: bool,
}

impl Output {
    fn create(path: &Path) -> io::Result<Self> {
        let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
        let is_regular = file.metadata()?.is_file();
        if is_regular && matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            // Another process, such as this one's parent, is tracing to it.
            let mut beside = OsString::from(path);
            beside.push(format!(".{}", std::process::id()));
            file = File::create(beside)?;
        } else if is_regular {
            file.set_len(0)?;
        }
        Ok(Self { file, is_regular })
    }

    fn write(&mut self, text: &[u8]) -> io::Result<()> {
        self.file.write_all(text)?;
        if self.is_regular {
            self.close()?;
            self.file.seek_relative(-(TRACE_CLOSING.len() as i64))?;
        }
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        self.file.write_all(TRACE_CLOSING.as_bytes())
    }
}
