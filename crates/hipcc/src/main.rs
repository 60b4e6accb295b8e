//! `aqlgraph-hipcc`: compiles HIP programs for aqlgraph.

mod arguments;
mod bundle;
mod cache;
mod compile;
mod cpu;
mod depfile;
mod diagnostics;
mod driver;
mod flags;
mod gpu;
mod output;
mod registration;
mod relocatable;
mod request;
mod rocm;
mod source;
mod target;
mod toolchain;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};

use diagnostics::Reported;
use request::Request;
use rocm::Role;

fn main() -> ExitCode {
    // A signal is acted on last, so that the temporary files are removed first.
    let signal = Arc::new(AtomicUsize::new(0));
    let outcome = run(&signal);
    // Sequentially consistent, as is the handler's store.
    if let signal @ 1.. = signal.load(Ordering::SeqCst) {
        let _ = signal_hook::low_level::emulate_default_handler(signal as i32);
    }
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if !error.is::<Reported>() {
        tell("error", &format!("{error:#}"));
    }
    ExitCode::FAILURE
}

fn run(signal: &Arc<AtomicUsize>) -> Result<()> {
    let mut arguments = std::env::args_os();
    let role = Role::named(&arguments.next().unwrap_or_default());
    let words = arguments::expand(arguments)?;
    let request = match role {
        Role::Preprocessor => return rocm::preprocess(&words),
        Role::Config => return rocm::config(&words),
        Role::Enumerator => return rocm::enumerate(&words),
        _ => Request::parse(role, words)?,
    };
    let input = driver::standard_input(&request)?;
    for number in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(number, Arc::clone(signal), number as usize)?;
    }
    // Sequentially consistent, as is the handler's store.
    driver::run(&request, &input, &|| signal.load(Ordering::SeqCst) != 0)
}

fn tell(level: &str, message: &str) {
    // With standard error closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "aqlgraph-hipcc: {level}: {message}");
}
