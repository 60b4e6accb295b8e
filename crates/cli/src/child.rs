//! Runs another program, and outlives it.

use std::io;
use std::process::{Command, ExitStatus};

/// Runs the command to its end, and returns its process id and status.
///
/// A signal that asks us to stop goes to the program instead, so that we live to report on it.
#[cfg(unix)]
pub fn run(command: &mut Command) -> io::Result<(u32, ExitStatus)> {
    use signal_hook::consts::{SIGCHLD, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;

    let mut signals = SignalsInfo::<WithOrigin>::new([SIGCHLD, SIGINT, SIGQUIT, SIGTERM])?;
    let mut child = command.spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        // The terminal's keys have reached the program already.
        for origin in
            signals.wait().filter(|origin| origin.signal != SIGCHLD && origin.process.is_some())
        {
            // SAFETY: `kill` touches no memory, and the id is still the child's: it is not reaped.
            unsafe { libc::kill(child.id() as libc::pid_t, origin.signal) };
        }
    };
    Ok((child.id(), status))
}

/// Runs the command to its end, and returns its process id and status.
#[cfg(not(unix))]
pub fn run(command: &mut Command) -> io::Result<(u32, ExitStatus)> {
    let mut child = command.spawn()?;
    Ok((child.id(), child.wait()?))
}
