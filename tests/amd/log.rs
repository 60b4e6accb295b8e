//! The simulated driver's packet log.

use std::collections::HashMap;

use aqlgraph::Result;

use crate::rig::control;

/// One packet, by the fields of its line.
#[derive(Clone, Debug)]
pub struct Logged(HashMap<String, String>);

impl Logged {
    pub fn get(&self, field: &str) -> &str {
        self.0.get(field).map_or("", String::as_str)
    }

    pub fn is_dispatch(&self) -> bool {
        self.get("type") == "dispatch"
    }

    pub fn address(&self, field: &str) -> u64 {
        u64::from_str_radix(self.get(field).trim_start_matches("0x"), 16).unwrap()
    }

    /// Its type, barrier bit, acquire scope and release scope.
    pub fn header(&self) -> String {
        ["type", "barrier", "acquire", "release"].map(|field| self.get(field)).join(" ")
    }

    /// The signals that a barrier waits for.
    pub fn deps(&self) -> impl Iterator<Item = &str> {
        self.get("deps").split(',').filter(|dep| !matches!(*dep, "" | "0"))
    }

    /// The little-endian number in its arguments.
    pub fn arg(&self, offset: usize, bytes: usize) -> u64 {
        let digits = &self.get("args")[2 * offset..2 * (offset + bytes)];
        u64::from_str_radix(digits, 16).unwrap().swap_bytes() >> (64 - 8 * bytes)
    }
}

/// The packets that `body` gives the GPU, ROCr's own included, in the order that they start.
pub fn logged(body: impl FnOnce() -> Result<()>) -> Result<Vec<Logged>> {
    // SAFETY: those are the controls' types.
    let (drain, mark): (extern "C" fn(), extern "C" fn(*const std::ffi::c_char)) =
        unsafe { (control("mock_kfd_drain"), control("mock_kfd_mark")) };
    drain();
    mark(c"begin".as_ptr());
    body()?;
    drain();
    mark(c"end".as_ptr());
    let log = std::fs::read_to_string(std::env::var_os("MOCK_KFD_LOG").unwrap()).unwrap();
    let lines = log.rsplit("# begin\n").next().unwrap().lines().take_while(|line| *line != "# end");
    let field = |text: &str| text.split_once('=').map(|(name, value)| (name.into(), value.into()));
    Ok(lines.map(|line| Logged(line.split(' ').filter_map(field).collect())).collect())
}

pub fn headers(packets: &[Logged]) -> Vec<String> {
    packets.iter().map(Logged::header).collect()
}
