//! Opening a GPU while the driver is out of resources, as it is beyond 254 processes.

use std::fs::File;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// How often `attempt` may fail although the driver has room, since it may have had none just before.
const UNEXPLAINED_FAILURES: u32 = 5;

#[derive(Clone, Copy)]
enum Driver {
    /// Not there, or not for this user.
    Absent,
    Full,
    HasRoom,
}

/// Repeats `attempt`, with growing pauses and for at most a minute, while the driver is full.
pub(crate) fn retry<T, E>(
    attempt: impl FnMut() -> Result<T, E>,
    is_out_of_resources: impl Fn(&E) -> bool,
) -> Result<T, E> {
    // ROCr reports every failure to open the driver as a lack of resources, so ask the driver.
    let driver = || match File::open("/dev/kfd").map_err(|error| error.kind()) {
        Ok(_) => Driver::HasRoom,
        Err(ErrorKind::OutOfMemory | ErrorKind::WouldBlock | ErrorKind::ResourceBusy) => {
            Driver::Full
        }
        Err(_) => Driver::Absent,
    };
    retry_for(PATIENCE, attempt, |error| is_out_of_resources(error).then(driver))
}

fn retry_for<T, E>(
    patience: Duration,
    mut attempt: impl FnMut() -> Result<T, E>,
    driver_after: impl Fn(&E) -> Option<Driver>,
) -> Result<T, E> {
    let (start, mut pause, mut unexplained) = (Instant::now(), FIRST_PAUSE, 0);
    loop {
        let error = match attempt() {
            Ok(opened) => return Ok(opened),
            Err(error) => error,
        };
        match driver_after(&error) {
            Some(Driver::Full) => {}
            Some(Driver::HasRoom) if unexplained < UNEXPLAINED_FAILURES => unexplained += 1,
            _ => return Err(error),
        }
        let Some(left) = patience.checked_sub(start.elapsed()) else { return Err(error) };
        std::thread::sleep(pause.min(left));
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many attempts are made, if they all fail.
    fn attempts(patience: Duration, driver: Option<Driver>) -> u32 {
        let mut count = 0;
        let attempt = || {
            count += 1;
            assert!(count < 100, "it never gives up");
            Err::<(), _>(count)
        };
        retry_for(patience, attempt, |_| driver).unwrap_err()
    }

    #[test]
    fn only_a_full_driver_is_waited_for_and_not_for_ever() {
        assert_eq!(attempts(PATIENCE, None), 1);
        assert_eq!(attempts(PATIENCE, Some(Driver::Absent)), 1);
        assert_eq!(attempts(PATIENCE, Some(Driver::HasRoom)), UNEXPLAINED_FAILURES + 1);
        // Pauses of 2, 4, 8, 16 and the last 20 ms.
        assert!(attempts(Duration::from_millis(50), Some(Driver::Full)) <= 6);
    }
}
