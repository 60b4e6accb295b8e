//! The names and resources of loaded kernels, by the address that their packets hold.

use std::sync::{Arc, Mutex};

use hashbrown::HashMap;

use crate::code_object::KernelInfo;
use crate::command_buffer::{Code, Failure, Resources, Verdict};
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Names(Mutex<HashMap<u64, Arc<Code>>>);

fn not_for_the_host() -> Verdict {
    Failure::guard(|| Err("it is a GPU's code".into()))
}

impl Names {
    pub fn add(&self, address: u64, name: &str, kernel: &KernelInfo) {
        let accumulation = kernel.accumulation_registers;
        let vector = kernel.vector_registers.saturating_sub(accumulation);
        let resources = Resources {
            shared_bytes: kernel.group_segment_size,
            private_bytes: kernel.private_segment_size,
            registers: [vector, accumulation, kernel.scalar_registers],
            is_on_gpu: true,
            is_on_fibers: false,
        };
        let code = || Code::new(name, |_, _, _| not_for_the_host(), |_, _, _| not_for_the_host());
        lock(&self.0).entry(address).or_insert_with(|| Arc::new(Code { resources, ..code() }));
    }

    pub fn remove(&self, addresses: impl Iterator<Item = u64>) {
        let mut names = lock(&self.0);
        addresses.for_each(|address| drop(names.remove(&address)));
    }

    pub fn get(&self, address: u64) -> Arc<Code> {
        Arc::clone(&lock(&self.0)[&address])
    }
}
