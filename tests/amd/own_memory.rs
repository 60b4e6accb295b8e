//! Wrapped memory, and blocks of matrices.

use std::sync::Arc;

use aqlgraph::{ErrorKind, Grid, Tile, TileMut};

use crate::rig::{Rig, gpu_test, mixed, over};

gpu_test!(wrap_copies_and_wrap_mut_pins, {
    let (rig, input) = (Rig::new()?, Arc::<[u32]>::from([1, 2, 3]));
    let wrapped = rig.device.wrap(Arc::clone(&input))?;
    assert_eq!(Arc::strong_count(&input), 1);
    assert_eq!(rig.stream.fill(&wrapped, 0).unwrap_err().kind(), ErrorKind::InvalidArgument);

    let mut owner = vec![10u32, 20, 30];
    let elements = owner.as_mut_ptr();
    let out = rig.device.wrap_mut(owner)?;
    rig.stream.kernel(&rig.mix, over(&out), (out.whole(), &wrapped, 3, 0))?;
    rig.stream.kernel(&rig.add, Grid::groups(0, 64), (out.whole(), 3, 1))?;
    let expected = [mixed(10, 1, 0), mixed(20, 2, 0), mixed(30, 3, 0)];
    assert_eq!(out.to_vec()?, expected);
    // SAFETY: the buffer keeps the vector, and its writers have finished.
    assert_eq!(unsafe { elements.cast::<[u32; 3]>().read() }, expected);
    assert!(rig.device.wrap_mut(Vec::<u32>::new())?.to_vec()?.is_empty());
    Ok(())
});

gpu_test!(a_host_function_writes_back_only_its_rectangle, {
    let (rig, mut owner) = (Rig::new()?, vec![0u32; 4]);
    let between = owner.as_mut_ptr().wrapping_add(1).expose_provenance();
    let buffer = rig.device.wrap_mut(owner)?;
    let left = buffer.matrix(2, 2)?.block(.., ..1)?;
    let set = move |mut tile: TileMut<u32>| {
        (0..2).for_each(|row| tile.row_mut(row)[0] = 1);
        // SAFETY: nothing else uses this element now. It stands for a node beside this one.
        unsafe { std::ptr::with_exposed_provenance_mut::<u32>(between).write(2) };
    };
    rig.stream.host("set", set, (left.whole(),))?;
    assert_eq!(buffer.to_vec()?, [1, 2, 1, 0]);

    // SAFETY: it is never run.
    let tiled = unsafe { rig.module.kernel::<(Tile<u32>, u32, u32)>("add", |_, _| false) };
    assert!(tiled.unwrap_err().to_string().contains("not tiles"));
    Ok(())
});
