//! Heat spreading through a plate. Two streams each update half of it, and two such steps, with
//! the buffers swapped in between, are captured as one graph and replayed.

use anyhow::{Result, ensure};
use aqlgraph::{Device, Grid, Workgroup};

const SIDE: usize = 128;
const CELLS: usize = SIDE * SIDE;
const HALF: usize = CELLS / 2;
const CELLS_PER_GROUP: usize = 16 * SIDE;
const STEPS: usize = 200;

/// The plate's edge keeps its temperature, and every other cell moves towards its neighbours'.
fn next_temperature(plate: &[f32], cell: usize) -> f32 {
    let inner = 1..SIDE - 1;
    if !inner.contains(&(cell / SIDE)) || !inner.contains(&(cell % SIDE)) {
        return plate[cell];
    }
    let around = plate[cell - SIDE] + plate[cell - 1] + plate[cell + 1] + plate[cell + SIDE];
    plate[cell] + 0.2 * (around - 4.0 * plate[cell])
}

/// Updates the half that begins at the cell `first`.
fn step(wg: &Workgroup, first: usize, plate: &[f32], next: &mut [f32]) {
    for (item, next) in wg.items().zip(next) {
        *next = next_temperature(plate, first + item);
    }
}

fn main() -> Result<()> {
    // A hot band lies across the boundary between the halves.
    let mut initial = vec![0.0f32; CELLS];
    initial[HALF - 2 * SIDE..HALF + 5 * SIDE].fill(100.0);

    let device = Device::cpu()?;
    let (mut plate, mut next) = (device.upload(&initial)?, device.zeros(CELLS)?);
    let (step, grid) = (device.kernel("step", step)?, Grid::items(HALF, CELLS_PER_GROUP));
    let (main, side) = (device.stream()?, device.stream()?);
    let (fork, join) = (device.event()?, device.event()?);

    main.begin_capture()?;
    for _ in 0..2 {
        // Waiting for an event of a capturing stream brings `side` into the capture.
        main.record_event(&fork)?;
        side.wait_event(&fork)?;
        for (stream, first) in [(&main, 0), (&side, HALF)] {
            let half = next.slice(first..first + HALF)?;
            stream.kernel(&step, grid, (first, &plate, half.chunks(CELLS_PER_GROUP)))?;
        }
        side.record_event(&join)?;
        main.wait_event(&join)?;
        std::mem::swap(&mut plate, &mut next);
    }
    let exec = main.end_capture()?.instantiate()?;
    for _ in 0..STEPS / 2 {
        main.launch(&exec)?;
    }
    let result = plate.to_vec()?; // Waits for the launches.

    let plain_step = |plate: Vec<f32>, _| (0..CELLS).map(|c| next_temperature(&plate, c)).collect();
    let expected = (0..STEPS).fold(initial, plain_step);
    ensure!(result == expected, "the graph and the plain loop disagree");
    println!("steps: {STEPS}");
    println!("centre: {:.3} degrees", result[HALF + SIDE / 2]);
    println!("All {CELLS} cells equal those of a plain loop.");
    Ok(())
}
