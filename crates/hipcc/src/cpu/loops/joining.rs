//! Finds kernels for which neighbouring workgroups along x are as good as one wide one.
//!
//! They use `threadIdx.x` and `blockIdx.x` only as `blockIdx.x * blockDim.x + threadIdx.x`, so
//! `threadIdx.x` may count on into the next workgroups. A 2-D grid of small blocks then runs
//! row by row, as a plain loop would.

use std::collections::HashMap;

use crate::cpu::ir::{Body, Flow};
use crate::cpu::place::{self, EXTENT, GROUP, ITEM, SIZE};

const ANY_SIZE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Item,
    Group,
    /// The workgroup's first work-item in the grid.
    Start,
    Extent,
    Size,
}

/// The size along x at which workgroups can be joined: 0 for none, and `u32::MAX` for any.
pub fn joinable_size(body: &Body) -> u32 {
    let seeds =
        [(ITEM, Role::Item), (GROUP, Role::Group), (EXTENT, Role::Extent), (SIZE, Role::Size)];
    let mut roles: HashMap<_, _> = seeds.map(|(index, role)| (place::name(index), role)).into();
    let mut size = ANY_SIZE;
    let order = Flow::of(body).order;
    let code = order.iter().flat_map(|&block| &body.blocks[block].code);
    // Phis come last, since they may use what is defined after them.
    let (phis, others): (Vec<_>, Vec<_>) = code.partition(|instruction| instruction.is_phi());
    for instruction in others.into_iter().chain(phis).filter(|it| !it.calls("@aql_enter_item")) {
        let mut inputs: Vec<_> =
            instruction.locals().filter_map(|it| roles.get(it).copied()).collect();
        inputs.sort();
        let role = match (instruction.opcode(), &inputs[..]) {
            ("zext", &[role]) => role,
            ("mul", [Role::Group, Role::Size]) => Role::Start,
            ("mul", [Role::Group]) => {
                let factor = [0, 1].iter().find_map(|&at| instruction.value(at).parse().ok());
                match factor {
                    Some(factor @ 1..=1024) if size == ANY_SIZE || size == factor => size = factor,
                    _ => return 0,
                }
                Role::Start
            }
            ("add", [Role::Item, Role::Start]) => continue,
            _ if inputs.iter().all(|&role| role == Role::Size) => continue,
            _ => return 0,
        };
        roles.insert(instruction.name().to_owned(), role);
    }
    size
}
