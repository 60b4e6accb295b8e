//! One token's work as a graph. Between launches, only the token and its position change.

use anyhow::Result;
use aqlgraph::{Buffer, Device, Exec, Graph, Grid, KernelNode, NodeId, Stream, Workgroup};

use super::kernels::{self, CHUNK_ROWS, Shape};

type Embed = (u32, &'static [u16], &'static mut [f32]);
type Remember = (usize, &'static mut [f32], &'static mut [f32]);
type Attend = (usize, &'static [f32], &'static [f32], &'static mut [f32]);

pub struct Decoder {
    stream: Stream,
    exec: Exec,
    embed: KernelNode<Embed>,
    layers: Vec<(KernelNode<Remember>, KernelNode<Attend>)>,
    unembed: NodeId,
    pub logits: Buffer<f32>,
}

impl Decoder {
    /// A decoder for texts of up to `positions` tokens. `tensor` finds weights by name and shape.
    pub fn new(
        device: &Device,
        shape: Shape,
        positions: usize,
        mut tensor: impl FnMut(&str, &[usize]) -> Result<Buffer<u16>>,
    ) -> Result<Self> {
        let normalize = move |gains: &[u16], x: &[f32], out: &mut [f32]| {
            kernels::normalize(&shape, gains, x, out);
        };
        let remember = move |position: usize, qkv: &mut [f32], cache: &mut [f32]| {
            kernels::remember(&shape, position, qkv, cache);
        };
        let attend =
            move |wg: &Workgroup, at: usize, qkv: &[f32], cache: &[f32], out: &mut [f32]| {
                kernels::attend(&shape, [at, wg.index()], qkv, cache, out);
            };
        let project = |wg: &Workgroup, matrix: &[u16], x: &[f32], out: &mut [f32]| {
            kernels::project(wg.items(), matrix, x, out);
        };
        let add = |wg: &Workgroup, matrix: &[u16], x: &[f32], out: &mut [f32]| {
            kernels::add_projection(wg.items(), matrix, x, out);
        };
        let gate = |wg: &Workgroup, gate: &[u16], up: &[u16], x: &[f32], out: &mut [f32]| {
            kernels::gate(wg.items(), gate, up, x, out);
        };
        let (attend, project) =
            (device.kernel("attend", attend)?, device.kernel("project", project)?);
        let (add, gate) = (device.kernel("add", add)?, device.kernel("gate", gate)?);

        let (Shape { vocabulary, width, hidden, .. }, keys) = (shape, shape.keys());
        let (x, normal, heads) = (device.zeros(width)?, device.zeros(width)?, device.zeros(width)?);
        let (qkv, gated) = (device.zeros(width + 2 * keys)?, device.zeros(hidden)?);
        let (logits, rows) = (device.zeros(vocabulary)?, |count| Grid::items(count, CHUNK_ROWS));

        let (mut graph, mut layers) = (Graph::new(device), Vec::new());
        let embeddings = tensor("model.embed_tokens.weight", &[vocabulary, width])?;
        let embed = graph.task("embed", kernels::embed, (0, &embeddings, x.whole()))?;
        for layer in 0..shape.layers {
            let mut own =
                |name, sides: &_| tensor(&format!("model.layers.{layer}.{name}.weight"), sides);
            let gains = own("input_layernorm", &[width])?;
            graph.task("normalize", normalize, (&gains, &x, normal.whole()))?;
            for (name, start, len) in [
                ("self_attn.q_proj", 0, width),
                ("self_attn.k_proj", width, keys),
                ("self_attn.v_proj", width + keys, keys),
            ] {
                let (matrix, part) = (own(name, &[len, width])?, qkv.slice(start..start + len)?);
                graph.kernel(&project, rows(len), (&matrix, &normal, part.chunks(CHUNK_ROWS)))?;
            }
            let (cache, by_head) =
                (device.zeros(positions * 2 * keys)?, Grid::items(width, shape.head()));
            layers.push((
                graph.task("remember", remember, (0, qkv.whole(), cache.whole()))?,
                graph.kernel(&attend, by_head, (0, &qkv, &cache, heads.chunks(shape.head())))?,
            ));
            let output = own("self_attn.o_proj", &[width, width])?;
            graph.kernel(&add, rows(width), (&output, &heads, x.chunks(CHUNK_ROWS)))?;

            let gains = own("post_attention_layernorm", &[width])?;
            graph.task("normalize", normalize, (&gains, &x, normal.whole()))?;
            let (gates, up) =
                (own("mlp.gate_proj", &[hidden, width])?, own("mlp.up_proj", &[hidden, width])?);
            graph.kernel(&gate, rows(hidden), (&gates, &up, &normal, gated.chunks(CHUNK_ROWS)))?;
            let down = own("mlp.down_proj", &[width, hidden])?;
            graph.kernel(&add, rows(width), (&down, &gated, x.chunks(CHUNK_ROWS)))?;
        }
        let gains = tensor("model.norm.weight", &[width])?;
        graph.task("normalize", normalize, (&gains, &x, normal.whole()))?;
        let matrix = tensor("lm_head.weight", &[vocabulary, width])?;
        let args = (&matrix, &normal, logits.chunks(CHUNK_ROWS));
        let unembed = graph.kernel(&project, rows(vocabulary), args)?.id();
        Ok(Self {
            stream: device.stream()?,
            exec: graph.instantiate()?,
            embed,
            layers,
            unembed,
            logits,
        })
    }

    /// Launches `token`, and does not wait. Reading `logits` does, if it `predicts` them.
    pub fn feed(&mut self, token: u32, position: usize, predicts: bool) -> Result<()> {
        // Launches in flight keep the values that they were given.
        self.exec.set_arg::<0, _>(self.embed, token)?;
        for &(remember, attend) in &self.layers {
            self.exec.set_arg::<0, _>(remember, position)?;
            self.exec.set_arg::<0, _>(attend, position)?;
        }
        self.exec.set_enabled(self.unembed, predicts)?;
        self.stream.launch(&self.exec)?;
        Ok(())
    }
}
