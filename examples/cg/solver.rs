//! The whole solve as one graph: a start, then a `while` loop around the graph of one iteration.
//! No edge is written down; each follows from the buffers that the kernels read and write.

use aqlgraph::{Buffer, Device, Graph, Grid, Result, Workgroup};

use super::kernels::{self, CHUNK_ROWS, Scalars};
use super::matrix::System;

pub struct Solve {
    /// Every launch solves from x = 0.
    pub graph: Graph,
    pub x: Buffer<f64>,
    pub scalars: Buffer<Scalars>,
}

impl Solve {
    pub fn new(device: &Device, system: &System, initial: Scalars) -> Result<Self> {
        let rows = system.b.len();
        let row_starts = device.upload(&system.matrix.row_starts)?;
        let columns = device.upload(&system.matrix.columns)?;
        let values = device.upload(&system.matrix.values)?;
        let (b, scale) = (device.upload(&system.b)?, device.upload(&system.inverse_diagonal)?);
        let vector = || device.zeros::<f64>(rows);
        let (x, r, p, q) = (vector()?, vector()?, vector()?, vector()?);
        // A reduction is two nodes: each workgroup writes its part, and one more adds them up.
        let chunks = rows.div_ceil(CHUNK_ROWS);
        let (curvatures, norms) = (device.zeros::<f64>(chunks)?, device.zeros::<[f64; 2]>(chunks)?);
        let (scalars, go_on) = (device.zeros(1)?, device.zeros(1)?);
        let (grid, single) = (Grid::items(rows, CHUNK_ROWS), Grid::single());
        let [own_x, own_r, own_p, own_q] =
            [&x, &r, &p, &q].map(|vector| || vector.chunks(CHUNK_ROWS));

        let mut iteration = Graph::new(device);
        let args = (&row_starts, &columns, &values, &p, own_q(), curvatures.chunks(1));
        iteration.kernel(&device.kernel("multiply", multiply)?, grid, args)?;
        let args = (&curvatures, scalars.whole());
        iteration.kernel(&device.kernel("choose_step", choose_step)?, single, args)?;
        let args = (&scalars, &p, &q, &scale, own_x(), own_r(), norms.chunks(1));
        iteration.kernel(&device.kernel("take_step", take_step)?, grid, args)?;
        let args = (&norms, scalars.whole(), go_on.whole());
        iteration.kernel(&device.kernel("conclude", conclude)?, single, args)?;
        let args = (&scalars, &r, &scale, own_p());
        iteration.kernel(&device.kernel("turn", turn)?, grid, args)?;

        let mut graph = Graph::new(device);
        let args = (&b, &scale, own_x(), own_r(), own_p());
        graph.kernel(&device.kernel("start", start)?, grid, args)?;
        graph.fill(&scalars, initial)?;
        graph.fill(&go_on, 1)?;
        graph.while_loop(&go_on, &iteration)?;
        Ok(Self { graph, x, scalars })
    }
}

fn start(wg: &Workgroup, b: &[f64], scale: &[f64], x: &mut [f64], r: &mut [f64], p: &mut [f64]) {
    kernels::start(wg.items(), b, scale, x, r, p);
}

fn multiply(
    wg: &Workgroup,
    row_starts: &[u32],
    columns: &[u32],
    values: &[f64],
    p: &[f64],
    q: &mut [f64],
    curvature: &mut [f64],
) {
    curvature[0] = kernels::multiply(wg.items(), row_starts, columns, values, p, q);
}

fn choose_step(_: &Workgroup, curvatures: &[f64], scalars: &mut [Scalars]) {
    kernels::choose_step(curvatures, &mut scalars[0]);
}

#[expect(clippy::too_many_arguments, reason = "a kernel's signature lists all that it touches")]
fn take_step(
    wg: &Workgroup,
    scalars: &[Scalars],
    p: &[f64],
    q: &[f64],
    scale: &[f64],
    x: &mut [f64],
    r: &mut [f64],
    norms: &mut [[f64; 2]],
) {
    norms[0] = kernels::take_step(wg.items(), &scalars[0], p, q, scale, x, r);
}

fn conclude(_: &Workgroup, norms: &[[f64; 2]], scalars: &mut [Scalars], go_on: &mut [u32]) {
    go_on[0] = kernels::conclude(norms, &mut scalars[0]).into();
}

fn turn(wg: &Workgroup, scalars: &[Scalars], r: &[f64], scale: &[f64], p: &mut [f64]) {
    kernels::turn(wg.items(), &scalars[0], r, scale, p);
}
