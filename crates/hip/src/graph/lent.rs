//! The argument list that `hipGraphKernelNodeGetParams` lends to the program.
//!
//! Programs write to it and pass it back, again and again, so it is a copy that stays in place for
//! as long as the node's arguments keep their size.

use std::cell::Cell;

use super::{Node, Params};
use crate::code::Launch;

pub struct LentArguments {
    values: Box<[Cell<u128>]>,
    addresses: Box<[Cell<usize>]>,
}

impl LentArguments {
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
    pub fn lend(&mut self, launch: &Launch) -> usize {
        self.lent.take_if(|lent| !lent.fits(launch));
        let lent = self.lent.get_or_insert_with(|| {
            let (values, addresses) = LentArguments::sizes_for(launch);
            Box::new(LentArguments {
                values: vec![Cell::new(0); values].into(),
                addresses: vec![Cell::new(0); addresses].into(),
            })
        });
        lent.write_values(launch);
        let start = lent.values.as_ptr().expose_provenance();
        let params = launch.kernel.layout().params.iter();
        lent.addresses
            .iter()
            .zip(params)
            .for_each(|(address, param)| address.set(start + param.start));
        if lent.addresses.is_empty() { 0 } else { lent.addresses.as_ptr().expose_provenance() }
    }

    /// Makes what was lent show the node's present arguments.
    pub fn refresh_lent(&self) {
        if let (Some(lent), Params::Kernel(launch)) = (&self.lent, &*self.params)
            && lent.fits(launch)
        {
            lent.write_values(launch);
        }
    }
}
