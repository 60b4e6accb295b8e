//! Random kernels whose lanes part, exchange values and share memory. A masked interpreter says
//! what each must compute.

mod generate;
mod interpret;
mod syntax;

use std::fmt::Write;

use fastrand::Rng;

pub use self::generate::Theme;
use self::syntax::Kernel;

/// The blocks' shapes. Those of one wave come first.
const SHAPES: [[u32; 2]; 8] =
    [[64, 1], [16, 4], [7, 3], [1, 20], [37, 1], [32, 4], [130, 1], [10, 13]];
const ONE_WAVE_SHAPES: usize = 5;
/// The values of the kernels' parameter `a`.
const ARGUMENTS: [u32; 3] = [0, 5, 0x7fff_ffe3];
const BLOCKS: u32 = 2;

pub struct Suite {
    kernels: Vec<Kernel>,
}

impl Suite {
    pub fn new(seed: u64, count: usize, themes: &[Theme]) -> Self {
        let mut random = Rng::with_seed(seed);
        Self {
            kernels: (0..count)
                .map(|at| generate::kernel(&mut random, themes[at % themes.len()]))
                .collect(),
        }
    }

    /// A program that prints a line for each kernel. It includes `prelude.h`.
    pub fn source(&self) -> String {
        let (mut text, mut calls) =
            ("#include \"kernels/lockstep/prelude.h\"\n".to_owned(), String::new());
        for (at, kernel) in self.kernels.iter().enumerate() {
            writeln!(text, "KERNEL(k{at}) {{\n{kernel}}}").unwrap();
            let shapes = shapes(kernel).iter().map(|[x, y]| format!("dim3({x}, {y})"));
            let (shapes, arguments) =
                (Vec::from_iter(shapes).join(", "), ARGUMENTS.map(|it| it.to_string()).join(", "));
            writeln!(calls, "report(\"k{at}\", k{at}, {BLOCKS}, {{{shapes}}}, {{{arguments}}});")
                .unwrap();
        }
        text + &format!("int main() {{\n{calls}}}\n")
    }

    /// What that program must print.
    pub fn output(&self) -> String {
        let mut text = String::new();
        for (at, kernel) in self.kernels.iter().enumerate() {
            write!(text, "k{at}").unwrap();
            for &shape in shapes(kernel) {
                let results =
                    ARGUMENTS.iter().flat_map(|&a| (0..BLOCKS).map(move |block| (a, block)));
                let results =
                    results.flat_map(|(a, block)| interpret::run(kernel, shape, block, a));
                write!(
                    text,
                    " {}",
                    results.fold(0_u32, |hash, it| hash.wrapping_mul(1_000_003).wrapping_add(it))
                )
                .unwrap();
            }
            text.push('\n');
        }
        text
    }
}

fn shapes(kernel: &Kernel) -> &'static [[u32; 2]] {
    if kernel.needs_one_wave { &SHAPES[..ONE_WAVE_SHAPES] } else { &SHAPES }
}
