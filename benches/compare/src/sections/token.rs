//! One token of the `decode` example, with random weights in SmolLM2-135M's shapes.

#[path = "../../../../examples/decode/src/decoder.rs"]
mod decoder;
#[path = "../../../../examples/decode/src/kernels.rs"]
mod kernels;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use aqlgraph::Device;
use rayon::prelude::*;

use self::decoder::Decoder;
use self::kernels::{CHUNK_ROWS, Shape};
use super::strain::Rival;
use crate::engines::OURS;
use crate::plot::Plot;
use crate::race::Schedule;
use crate::table::{Table, figure, micros};
use crate::workload::{Workload, beside_rayon, compare_and_wipe, few_launches};

const NOTES: &str = "\
Median µs for a token at position 32, with the updates that it needs. `x mean` compares the means,
since a median can hide stalls. Above 1 we are ahead.";

const SHAPE: Shape = Shape {
    vocabulary: 49_152,
    width: 576,
    hidden: 1536,
    layers: 30,
    heads: 9,
    key_heads: 3,
    rope_theta: 1e5,
    norm_epsilon: 1e-5,
};
const TOKEN: u32 = 7;
const POSITION: usize = 32;

type Weights = HashMap<String, Arc<[u16]>>;

pub fn run(quick: bool, plot: &mut Plot) -> Result<()> {
    let headings = ["Machine", OURS, "   rayon", "x rayon", "x mean"];
    let mut table = Table::new("A token of a language model", NOTES, 21, &headings)?;
    let (mut weights, mut rng) = (Weights::new(), fastrand::Rng::with_seed(1));
    let pool =
        Vec::from_iter((0..1_000_003).map(|_| (((rng.f32() - 0.5) / 8.0).to_bits() >> 16) as u16));
    for (name, is_busy) in [("idle", false), ("beside a busy process", true)] {
        let device = Device::cpu()?;
        let decoder = Decoder::new(&device, SHAPE, POSITION + 1, |name, shape| {
            let name = if name == "lm_head.weight" { "model.embed_tokens.weight" } else { name };
            let random = pool.iter().cycle().skip(rng.usize(..1000)).take(shape.iter().product());
            let tensor = weights.entry(name.into()).or_insert_with(|| random.copied().collect());
            Ok(device.wrap(Arc::clone(tensor))?)
        })?;
        let mut reference = OnRayon::new(&weights, &Arc::default());
        rayon::ThreadPoolBuilder::new().num_threads(1).build()?.install(|| reference.launch());
        let expected = Arc::new(reference.logits);

        let _rival = is_busy.then(Rival::start).transpose()?;
        let ours = Replayed(decoder, Arc::clone(&expected));
        let schedule = Schedule { warm_up: 32, fewest_samples: 6, ..few_launches(quick) };
        let [ours, rayon] = beside_rayon(ours, || OnRayon::new(&weights, &expected), schedule)?;
        plot.add_program(&format!("token, {name}"), ours.median, rayon.median);
        table.row(&[
            name.into(),
            micros(ours.median),
            format!("{} {:2}", micros(rayon.median), rayon.settings),
            figure(rayon.median / ours.median),
            figure(rayon.mean / ours.mean),
        ])?;
    }
    Ok(())
}

struct Replayed(Decoder, Arc<Vec<f32>>);

impl Workload for Replayed {
    fn launch(&mut self) {
        self.0.feed(TOKEN, POSITION, true).expect("the updates are valid");
        std::hint::black_box(self.0.logits.with(kernels::likeliest).expect("no kernel fails"));
    }

    fn is_right(&mut self) -> Result<bool> {
        Ok(self.0.logits.with_mut(|logits| compare_and_wipe(logits, &self.1))?)
    }
}

const LAYER_TENSORS: [&str; 9] = [
    "input_layernorm",
    "self_attn.q_proj",
    "self_attn.k_proj",
    "self_attn.v_proj",
    "self_attn.o_proj",
    "post_attention_layernorm",
    "mlp.gate_proj",
    "mlp.up_proj",
    "mlp.down_proj",
];

/// A layer's [`LAYER_TENSORS`], and its cache.
type Layer = ([Arc<[u16]>; 9], Vec<f32>);

struct OnRayon {
    embeddings: Arc<[u16]>,
    gains: Arc<[u16]>,
    layers: Vec<Layer>,
    logits: Vec<f32>,
    expected: Arc<Vec<f32>>,
}

impl OnRayon {
    fn new(weights: &Weights, expected: &Arc<Vec<f32>>) -> Self {
        let tensor = |name: &str| Arc::clone(&weights[&format!("model.{name}.weight")]);
        let layer = |layer| {
            let tensors = LAYER_TENSORS.map(|name| tensor(&format!("layers.{layer}.{name}")));
            (tensors, vec![0.0; (POSITION + 1) * 2 * SHAPE.keys()])
        };
        Self {
            embeddings: tensor("embed_tokens"),
            gains: tensor("norm"),
            layers: (0..SHAPE.layers).map(layer).collect(),
            logits: vec![0.0; SHAPE.vocabulary],
            expected: Arc::clone(expected),
        }
    }
}

fn by_rows(out: &mut [f32], kernel: impl Fn(std::ops::Range<usize>, &mut [f32]) + Sync) {
    out.par_chunks_mut(CHUNK_ROWS).enumerate().for_each(|(nth, out)| {
        kernel(nth * CHUNK_ROWS..nth * CHUNK_ROWS + out.len(), out);
    });
}

impl Workload for OnRayon {
    fn launch(&mut self) {
        let [x, normal, heads] = &mut [[0.0; SHAPE.width]; 3];
        let (qkv, gated) =
            (&mut vec![0.0; SHAPE.width + 2 * SHAPE.keys()], &mut [0.0; SHAPE.hidden]);
        kernels::embed(TOKEN, &self.embeddings, x);
        for ([gains, q, k, v, output, later_gains, gate, up, down], cache) in &mut self.layers {
            kernels::normalize(&SHAPE, gains, x, normal);
            let (queries, rest) = qkv.split_at_mut(SHAPE.width);
            let (keys, values) = rest.split_at_mut(SHAPE.keys());
            [(q, queries), (k, keys), (v, values)].into_par_iter().for_each(|(matrix, out)| {
                by_rows(out, |rows, out| kernels::project(rows, matrix, normal, out));
            });
            kernels::remember(&SHAPE, POSITION, qkv, cache);
            heads.par_chunks_mut(SHAPE.head()).enumerate().for_each(|(head, out)| {
                kernels::attend(&SHAPE, [POSITION, head], qkv, cache, out);
            });
            by_rows(x, |rows, out| kernels::add_projection(rows, output, heads, out));
            kernels::normalize(&SHAPE, later_gains, x, normal);
            by_rows(gated, |rows, out| kernels::gate(rows, gate, up, normal, out));
            by_rows(x, |rows, out| kernels::add_projection(rows, down, gated, out));
        }
        kernels::normalize(&SHAPE, &self.gains, x, normal);
        by_rows(&mut self.logits, |rows, out| {
            kernels::project(rows, &self.embeddings, normal, out)
        });
        std::hint::black_box(kernels::likeliest(&self.logits));
    }

    fn is_right(&mut self) -> Result<bool> {
        Ok(compare_and_wipe(&mut self.logits, &self.expected))
    }
}
