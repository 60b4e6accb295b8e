//! The argument list that `hipGraphKernelNodeGetParams` gives to the program.
//!
//! Programs write to it and pass it back, again and again, so it is a copy that stays in place for
//! as long as the node's arguments keep their size.

use std::cell::Cell;

use super::{Node, Params};
use crate::code::Launch;

pub struct ArgumentList {
    values: Box<[Cell<u128>]>,
    addresses: Box<[Cell<usize>]>,
}

impl ArgumentList {
    fn sizes_for(launch: &Launch) -> (usize, usize) {
        (launch.args.len().div_ceil(size_of::<u128>()), launch.kernel.layout().params.len())
    }

    fn fits(&self, launch: &Launch) -> bool {
        (self.values.len(), self.addresses.len()) == Self::sizes_for(launch)
    }

    fn write_values(&self, launch: &Launch) {
        for (value, bytes) in self.values.iter().zip(launch.args.chunks(size_of::<u128>())) {
            let mut padded = [0; size_of::<u128>()];
            padded[..bytes.len()].copy_from_slice(bytes);
            value.set(u128::from_ne_bytes(padded));
        }
    }
}

impl Node {
    /// The address of the list, for a node that runs `launch`.
    pub fn argument_list_for(&mut self, launch: &Launch) -> usize {
        self.argument_list.take_if(|list| !list.fits(launch));
        let list = self.argument_list.get_or_insert_with(|| {
            let (values, addresses) = ArgumentList::sizes_for(launch);
            Box::new(ArgumentList {
                values: vec![Cell::new(0); values].into(),
                addresses: vec![Cell::new(0); addresses].into(),
            })
        });
        list.write_values(launch);
        let start = list.values.as_ptr().expose_provenance();
        let params = launch.kernel.layout().params.iter();
        list.addresses
            .iter()
            .zip(params)
            .for_each(|(address, param)| address.set(start + param.start));
        if list.addresses.is_empty() { 0 } else { list.addresses.as_ptr().expose_provenance() }
    }

    /// Makes the list that the program has show the node's present arguments.
    pub fn refresh_argument_list(&self) {
        if let (Some(list), Params::Kernel(launch)) = (&self.argument_list, &*self.params)
            && list.fits(launch)
        {
            list.write_values(launch);
        }
    }
}
