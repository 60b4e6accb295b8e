//! Greedy decoding with a small transformer of random weights. One token's work is a graph,
//! instantiated once; only the `position` argument changes between launches. Each launch reads the
//! token that the last one chose, so the host never waits until the text is complete.

use anyhow::{Result, ensure};
use aqlgraph::{Device, Graph, Grid, Workgroup};

const VOCABULARY: usize = 96;
const WIDTH: usize = 32;
const HEAD: usize = 8;
const HIDDEN: usize = 64;
const LAYERS: usize = 2;
const TOKENS: usize = 48;

struct Model {
    embeddings: Vec<f32>,
    positions: Vec<f32>,
    /// Each layer's query-key-value, output, up and down matrices, by rows.
    layers: Vec<[Vec<f32>; 4]>,
    unembedding: Vec<f32>,
}

impl Model {
    fn random() -> Self {
        let mut random = fastrand::Rng::with_seed(7);
        let mut matrix = |rows: usize| (0..rows * WIDTH).map(|_| random.f32() - 0.5).collect();
        Self {
            embeddings: matrix(VOCABULARY),
            positions: matrix(TOKENS),
            layers: (0..LAYERS)
                .map(|_| [3 * WIDTH, WIDTH, HIDDEN, HIDDEN].map(&mut matrix))
                .collect(),
            unembedding: matrix(VOCABULARY),
        }
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The products of `matrix`'s rows with `x`, which is first scaled to a mean square of one.
fn products(matrix: &[f32], x: &[f32]) -> impl Iterator<Item = f32> {
    let norm = (dot(x, x) / x.len() as f32 + 1e-6).sqrt();
    matrix.chunks(x.len()).map(move |row| dot(row, x) / norm)
}

/// One head's output for the last of the positions whose queries, keys and values are in `cache`.
fn attention(head: usize, cache: &[f32]) -> [f32; HEAD] {
    let part =
        |position: usize, part| &cache[(3 * position + part) * WIDTH + head * HEAD..][..HEAD];
    let seen = cache.len() / (3 * WIDTH);
    let score = |position| dot(part(seen - 1, 0), part(position, 1)) / (HEAD as f32).sqrt();
    let highest = (0..seen).map(score).fold(f32::MIN, f32::max);
    let (mut sum, mut total) = ([0.0; HEAD], 0.0);
    for position in 0..seen {
        let weight = (score(position) - highest).exp();
        sum.iter_mut().zip(part(position, 2)).for_each(|(sum, value)| *sum += weight * value);
        total += weight;
    }
    sum.map(|sum| sum / total)
}

fn likeliest(logits: &[f32]) -> u32 {
    (0..).zip(logits).max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(token, _)| token)
}

fn embed(_: &Workgroup, position: usize, text: &[u32], words: &[f32], at: &[f32], x: &mut [f32]) {
    for (i, x) in x.iter_mut().enumerate() {
        *x = words[text[position] as usize * WIDTH + i] + at[position * WIDTH + i];
    }
}

fn remember(_: &Workgroup, position: usize, matrix: &[f32], x: &[f32], cache: &mut [f32]) {
    let slot = &mut cache[position * 3 * WIDTH..];
    slot.iter_mut().zip(products(matrix, x)).for_each(|(slot, value)| *slot = value);
}

fn attend(wg: &Workgroup, position: usize, cache: &[f32], head: &mut [f32]) {
    head.copy_from_slice(&attention(wg.index(), &cache[..(position + 1) * 3 * WIDTH]));
}

/// y = max(matrix·x, floor), which with a floor of zero is a ReLU.
fn project(wg: &Workgroup, floor: f32, matrix: &[f32], x: &[f32], y: &mut [f32]) {
    let rows = products(&matrix[wg.items().start * x.len()..], x);
    y.iter_mut().zip(rows).for_each(|(y, value)| *y = value.max(floor));
}

fn add_projection(_: &Workgroup, matrix: &[f32], x: &[f32], y: &mut [f32]) {
    y.iter_mut().zip(products(matrix, x)).for_each(|(y, value)| *y += value);
}

fn choose(_: &Workgroup, position: usize, logits: &[f32], text: &mut [u32]) {
    text[position + 1] = likeliest(logits);
}

/// Returns the text, which begins with token 0, and the last logits.
fn decode_with_a_graph(model: &Model) -> Result<(Vec<u32>, Vec<f32>)> {
    let device = Device::cpu()?;
    let (remember, attend) =
        (device.kernel("remember", remember)?, device.kernel("attend", attend)?);
    let (project, add) =
        (device.kernel("project", project)?, device.kernel("add", add_projection)?);
    let (text, x, heads) = (device.zeros(TOKENS)?, device.zeros(WIDTH)?, device.zeros(WIDTH)?);
    let (hidden, logits) = (device.zeros(HIDDEN)?, device.zeros(VOCABULARY)?);
    let (words, at) = (device.upload(&model.embeddings)?, device.upload(&model.positions)?);
    let single = Grid::single();

    let mut graph = Graph::new(&device);
    let args = (0, &text, &words, &at, x.whole());
    let embed = graph.kernel(&device.kernel("embed", embed)?, single, args)?;
    let mut layers = Vec::new();
    for matrices in &model.layers {
        let [qkv, output, up, down] = matrices.each_ref().map(|matrix| device.upload(matrix));
        let cache = device.zeros(TOKENS * 3 * WIDTH)?;
        layers.push((
            graph.kernel(&remember, single, (0, &qkv?, &x, cache.whole()))?,
            graph.kernel(&attend, Grid::items(WIDTH, HEAD), (0, &cache, heads.chunks(HEAD)))?,
        ));
        graph.kernel(&add, single, (&output?, &heads, x.whole()))?;
        graph.kernel(&project, Grid::items(HIDDEN, 32), (0.0, &up?, &x, hidden.chunks(32)))?;
        graph.kernel(&add, single, (&down?, &hidden, x.whole()))?;
    }
    let unembedding = device.upload(&model.unembedding)?;
    let args = (f32::MIN, &unembedding, &x, logits.chunks(32));
    graph.kernel(&project, Grid::items(VOCABULARY, 32), args)?;
    let args = (0, &logits, text.whole());
    let choose = graph.kernel(&device.kernel("choose", choose)?, single, args)?;

    let (mut exec, stream) = (graph.instantiate()?, device.stream()?);
    for position in 0..TOKENS - 1 {
        // Launches in flight keep the position that they were given.
        exec.set_arg::<0, _>(embed, position)?;
        for &(remember, attend) in &layers {
            exec.set_arg::<0, _>(remember, position)?;
            exec.set_arg::<0, _>(attend, position)?;
        }
        exec.set_arg::<0, _>(choose, position)?;
        stream.launch(&exec)?;
    }
    Ok((text.to_vec()?, logits.to_vec()?))
}

fn decode_plainly(model: &Model) -> (Vec<u32>, Vec<f32>) {
    let (mut text, mut logits, mut caches) = (vec![0], Vec::new(), vec![Vec::new(); LAYERS]);
    for at in model.positions.chunks(WIDTH).take(TOKENS - 1) {
        let word = &model.embeddings[text[text.len() - 1] as usize * WIDTH..];
        let mut x = Vec::from_iter(word.iter().zip(at).map(|(word, at)| word + at));
        for ([qkv, output, up, down], cache) in model.layers.iter().zip(&mut caches) {
            cache.extend(products(qkv, &x));
            let heads = Vec::from_iter((0..WIDTH / HEAD).flat_map(|head| attention(head, cache)));
            x = products(output, &heads).zip(x).map(|(change, x)| x + change).collect();
            let hidden = Vec::from_iter(products(up, &x).map(|value| value.max(0.0)));
            x = products(down, &hidden).zip(x).map(|(change, x)| x + change).collect();
        }
        logits = products(&model.unembedding, &x).collect();
        text.push(likeliest(&logits));
    }
    (text, logits)
}

fn main() -> Result<()> {
    let model = Model::random();
    let decoded = decode_with_a_graph(&model)?;
    ensure!(decoded == decode_plainly(&model), "the graph and the plain decoder disagree");
    println!("tokens: {:?}", decoded.0);
    println!("All {TOKENS} tokens and the last logits equal those of a plain decoder.");
    Ok(())
}
