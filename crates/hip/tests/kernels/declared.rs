//! A module's kernel under the safe Rust API. The module is the stored one, of version 1.

use std::fmt::Debug;

use aqlgraph::ErrorKind::{self, InvalidArgument, LimitExceeded};
use aqlgraph::{Device, Graph, Grid, Kernel, Module, Result};

const GRID: Grid = Grid::groups(4, 64);

fn module(device: &Device) -> Result<Module> {
    let directory = tempfile::tempdir().unwrap();
    device.load(&std::fs::read(crate::stored_module(&directory, "aqlgraph_module", 1, "")).unwrap())
}

type Saxpy = (f32, &'static [f32], &'static mut [f32], u32);

fn saxpy(device: &Device) -> Result<Kernel<Saxpy>> {
    let module = module(device)?;
    // SAFETY: it reads x[0..n], and writes each of y[0..n] from one workgroup of a 1-D grid.
    unsafe {
        module.kernel::<(f32, &[f32], &mut [f32], u32)>("saxpy", |grid, (_, x, y, n)| {
            grid.item_count()[1..] == [1, 1] && n as usize <= x.len.min(y.len)
        })
    }
}

#[track_caller]
fn refused(result: Result<impl Debug>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[test]
fn the_stored_kernel_runs_fails_and_keeps_its_limits() -> Result<()> {
    let device = Device::cpu()?;
    let (saxpy, stream) = (saxpy(&device)?, device.stream()?);
    let (x, y) = (device.adopt((0..200u8).map(f32::from).collect())?, device.upload(&[1.0; 200])?);
    let run = |grid, a| {
        stream.kernel(&saxpy, grid, (a, &x, y.whole(), 200)).and_then(|()| stream.synchronize())
    };
    run(GRID.with_shared_bytes(63 << 10), 2.0)?;
    assert_eq!(y.to_vec()?, Vec::from_iter((0..200u16).map(|i| f32::from(1 + 2 * i))));

    refused(run(GRID.with_shared_bytes((63 << 10) + 1), 2.0), LimitExceeded, "at most 64512");
    refused(run(GRID.with_shared_bytes(1 << 32), 2.0), LimitExceeded, "shared memory");
    refused(run(Grid::groups(1, 257), 2.0), LimitExceeded, "more than 256");
    refused(run(GRID, -1.0), ErrorKind::NodeFailed, "on a negative factor");
    Ok(())
}

#[test]
fn the_check_guards_every_bind_and_update() -> Result<()> {
    let device = Device::cpu()?;
    let (saxpy, stream) = (saxpy(&device)?, device.stream()?);
    let (x, y) = (device.upload(&[1.0; 200])?, device.zeros(200)?);
    let (short, flat) = (x.slice(..199)?, Grid::groups_2d([4, 2], [64, 1]));
    let checked = |result: Result<()>| refused(result, InvalidArgument, "check refuses");

    let mut graph = Graph::new(&device);
    checked(stream.kernel(&saxpy, GRID, (1.0, &x, y.whole(), 201)));
    checked(graph.kernel(&saxpy, GRID, (1.0, &x, y.whole(), 201)).map(drop));
    let node = graph.kernel(&saxpy, GRID, (1.0, &x, y.whole(), 200))?;
    let mut exec = graph.instantiate()?;
    macro_rules! refuses_all {
        ($owner:ident) => {
            checked($owner.set_arg::<3, _>(node, 201));
            checked($owner.set_arg::<1, _>(node, &short));
            checked($owner.set_args(node, (1.0, &short, y.whole(), 200)));
            checked($owner.set_grid(node, flat));
            checked($owner.set_kernel(node, &saxpy, flat, (1.0, &x, y.whole(), 200)).map(drop));
        };
    }
    refuses_all!(graph);
    refuses_all!(exec);
    stream.run(&exec)?;
    assert_eq!(y.to_vec()?, [1.0; 200]);

    // After a whole update, the check sees the new graph's arguments.
    graph.set_args(node, (2.0, &short, y.whole(), 100))?;
    exec.update(&graph)?;
    checked(exec.set_arg::<3, _>(node, 200));
    exec.set_arg::<3, _>(node, 199)?;
    stream.run(&exec)?;
    assert_eq!(y.to_vec()?[198..], [3.0, 1.0]);
    Ok(())
}

#[test]
fn a_wrong_image_name_or_signature_is_refused() -> Result<()> {
    let device = Device::cpu()?;
    refused(device.load(b"not code"), ErrorKind::InvalidCode, "code object");
    let module = module(&device)?;
    // SAFETY: it is the test's own code, and the check accepts nothing.
    let declare = |name| unsafe { module.kernel::<(f64, &[f32])>(name, |_, _| false) };
    refused(declare("saxpy"), InvalidArgument, "[4, 8, 8, 4] bytes");
    refused(declare("daxpy"), ErrorKind::NotFound, "daxpy");
    Ok(())
}
