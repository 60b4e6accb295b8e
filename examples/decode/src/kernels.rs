//! A Llama model's arithmetic, on plain slices. Weights are bfloat16, and all else is `f32`.

use std::ops::Range;

/// Rows of a matrix that one workgroup multiplies.
pub const CHUNK_ROWS: usize = 16;

#[derive(Clone, Copy)]
pub struct Shape {
    pub vocabulary: usize,
    pub width: usize,
    pub hidden: usize,
    pub layers: usize,
    pub heads: usize,
    /// Several heads share each key and value.
    pub key_heads: usize,
    pub rope_theta: f32,
    pub norm_epsilon: f32,
}

impl Shape {
    pub fn head(&self) -> usize {
        self.width / self.heads
    }

    /// The length of one position's keys, and of its values.
    pub fn keys(&self) -> usize {
        self.key_heads * self.head()
    }
}

fn widen(bfloat16: u16) -> f32 {
    f32::from_bits(u32::from(bfloat16) << 16)
}

/// Keeps many sums, so that the compiler may use vectors.
fn dot(weights: &[u16], x: &[f32]) -> f32 {
    let ((weights, last_weights), (x, last_x)) = (weights.as_chunks::<32>(), x.as_chunks::<32>());
    let mut sums = [0.0; 32];
    for (weights, x) in weights.iter().zip(x) {
        (0..sums.len()).for_each(|i| sums[i] += widen(weights[i]) * x[i]);
    }
    let rest = last_weights.iter().zip(last_x).map(|(&weight, x)| widen(weight) * x);
    sums.into_iter().chain(rest).sum()
}

fn products(rows: Range<usize>, matrix: &[u16], x: &[f32]) -> impl Iterator<Item = f32> {
    matrix[rows.start * x.len()..rows.end * x.len()].chunks_exact(x.len()).map(|row| dot(row, x))
}

pub fn embed(token: u32, embeddings: &[u16], x: &mut [f32]) {
    let row = &embeddings[token as usize * x.len()..];
    x.iter_mut().zip(row).for_each(|(x, &weight)| *x = widen(weight));
}

pub fn normalize(shape: &Shape, gains: &[u16], x: &[f32], out: &mut [f32]) {
    let mean_square = x.iter().map(|x| x * x).sum::<f32>() / x.len() as f32;
    let scale = (mean_square + shape.norm_epsilon).sqrt().recip();
    out.iter_mut().zip(x).zip(gains).for_each(|((out, x), &gain)| *out = x * scale * widen(gain));
}

pub fn project(rows: Range<usize>, matrix: &[u16], x: &[f32], out: &mut [f32]) {
    out.iter_mut().zip(products(rows, matrix, x)).for_each(|(out, product)| *out = product);
}

pub fn add_projection(rows: Range<usize>, matrix: &[u16], x: &[f32], out: &mut [f32]) {
    out.iter_mut().zip(products(rows, matrix, x)).for_each(|(out, product)| *out += product);
}

/// out = silu(gate·x) × up·x
pub fn gate(rows: Range<usize>, gate: &[u16], up: &[u16], x: &[f32], out: &mut [f32]) {
    let pairs = products(rows.clone(), gate, x).zip(products(rows, up, x));
    out.iter_mut()
        .zip(pairs)
        .for_each(|(out, (gate, up))| *out = gate / (1.0 + (-gate).exp()) * up);
}

/// `qkv` has the queries, the keys and the values. Turns the first two by their position's angles,
/// and adds the last two to `cache`.
pub fn remember(shape: &Shape, position: usize, qkv: &mut [f32], cache: &mut [f32]) {
    let half = shape.head() / 2;
    for pair in 0..half {
        let frequency = shape.rope_theta.powf(-(pair as f32) / half as f32);
        let (sin, cos) = (position as f32 * frequency).sin_cos();
        for head in qkv[..shape.width + shape.keys()].chunks_mut(2 * half) {
            let (a, b) = (head[pair], head[pair + half]);
            (head[pair], head[pair + half]) = (a * cos - b * sin, a * sin + b * cos);
        }
    }
    cache[position * 2 * shape.keys()..][..2 * shape.keys()].copy_from_slice(&qkv[shape.width..]);
}

/// One head's attention to the positions up to `position`, with a running softmax.
pub fn attend(
    shape: &Shape,
    [position, head]: [usize; 2],
    qkv: &[f32],
    cache: &[f32],
    out: &mut [f32],
) {
    let query = &qkv[head * out.len()..][..out.len()];
    let key_at = head / (shape.heads / shape.key_heads) * out.len();
    let (scale, mut highest, mut total) = ((out.len() as f32).sqrt().recip(), f32::MIN, 0.0);
    out.fill(0.0);
    for seen in cache.chunks(2 * shape.keys()).take(position + 1) {
        let score = scale * query.iter().zip(&seen[key_at..]).map(|(q, k)| q * k).sum::<f32>();
        let before = std::mem::replace(&mut highest, score);
        highest = highest.max(before);
        let (kept, weight) = ((before - highest).exp(), (score - highest).exp());
        let values = &seen[shape.keys() + key_at..];
        out.iter_mut().zip(values).for_each(|(out, value)| *out = *out * kept + weight * value);
        total = total * kept + weight;
    }
    out.iter_mut().for_each(|out| *out /= total);
}

pub fn likeliest(logits: &[f32]) -> u32 {
    (0..).zip(logits).max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(token, _)| token)
}
