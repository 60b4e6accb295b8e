//! Runs the program on a tiny model of random weights, beside a plain implementation.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

const VOCABULARY: usize = 50;
const WIDTH: usize = 48;
const HIDDEN: usize = 70;
const HEAD: usize = 8;
const KEYS: usize = 2 * HEAD;
const LAYERS: usize = 2;

/// Each tensor's shape, and its values, which bfloat16 holds exactly.
struct Model(BTreeMap<String, (Vec<usize>, Vec<f64>)>);

impl Model {
    fn random() -> Self {
        let (mut rng, mut tensors) = (fastrand::Rng::with_seed(1), BTreeMap::new());
        let mut add = |name: String, shape: &[usize]| {
            let values = (0..shape.iter().product()).map(|_| f64::from(rng.i8(..)) / 128.0);
            tensors.insert(format!("model.{name}.weight"), (shape.to_vec(), values.collect()));
        };
        add("embed_tokens".into(), &[VOCABULARY, WIDTH]);
        add("norm".into(), &[WIDTH]);
        for layer in 0..LAYERS {
            let mut add = |name, shape: &[usize]| add(format!("layers.{layer}.{name}"), shape);
            add("input_layernorm", &[WIDTH]);
            add("self_attn.q_proj", &[WIDTH, WIDTH]);
            add("self_attn.k_proj", &[KEYS, WIDTH]);
            add("self_attn.v_proj", &[KEYS, WIDTH]);
            add("self_attn.o_proj", &[WIDTH, WIDTH]);
            add("post_attention_layernorm", &[WIDTH]);
            add("mlp.gate_proj", &[HIDDEN, WIDTH]);
            add("mlp.up_proj", &[HIDDEN, WIDTH]);
            add("mlp.down_proj", &[WIDTH, HIDDEN]);
        }
        Self(tensors)
    }

    fn save(&self, folder: &Path) {
        let bfloat16 = |&value: &f64| (((value as f32).to_bits() >> 16) as u16).to_le_bytes();
        let bytes = self.0.values().map(|(_, values)| values.iter().flat_map(bfloat16).collect());
        let bytes: Vec<Vec<u8>> = bytes.collect();
        let views = self.0.iter().zip(&bytes).map(|((name, (shape, _)), bytes)| {
            (name, TensorView::new(Dtype::BF16, shape.clone(), bytes).unwrap())
        });
        safetensors::serialize_to_file(views, None, &folder.join("model.safetensors")).unwrap();
        fs::write(folder.join("config.json"), config().to_string()).unwrap();
        let words: BTreeMap<_, _> =
            (0..VOCABULARY).map(|token| (token.to_string(), token)).collect();
        let tokenizer = json!({
            "pre_tokenizer": {"type": "WhitespaceSplit"},
            "model": {"type": "WordLevel", "vocab": words, "unk_token": "0"},
        });
        fs::write(folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();
    }

    fn get(&self, name: &str) -> &[f64] {
        &self.0[&format!("model.{name}.weight")].1
    }

    fn times(&self, name: &str, x: &[f64]) -> Vec<f64> {
        self.get(name).chunks(x.len()).map(|row| dot(row, x)).collect()
    }

    fn normal(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let root = (dot(x, x) / x.len() as f64 + 1e-5).sqrt();
        x.iter().zip(self.get(name)).map(|(x, gain)| x / root * gain).collect()
    }

    /// The likeliest token after `text`, worked out with no cache.
    fn next(&self, text: &[usize]) -> usize {
        let embed = |&token: &usize| self.get("embed_tokens")[token * WIDTH..][..WIDTH].to_vec();
        let mut xs = Vec::from_iter(text.iter().map(embed));
        for layer in 0..LAYERS {
            let times = |name, x: &[f64]| self.times(&format!("layers.{layer}.{name}_proj"), x);
            let normal =
                |name, x: &[f64]| self.normal(&format!("layers.{layer}.{name}_layernorm"), x);
            let mut seen = Vec::new();
            for (position, x) in xs.iter_mut().enumerate() {
                let input = normal("input", x);
                seen.push((
                    turned(&times("self_attn.k", &input), position),
                    times("self_attn.v", &input),
                ));
                let heads = attention(&turned(&times("self_attn.q", &input), position), &seen);
                add(x, &times("self_attn.o", &heads));
                let input = normal("post_attention", x);
                let pairs = times("mlp.gate", &input).into_iter().zip(times("mlp.up", &input));
                let gated =
                    Vec::from_iter(pairs.map(|(gate, up)| gate * up / (1.0 + (-gate).exp())));
                add(x, &times("mlp.down", &gated));
            }
        }
        let logits = self.times("embed_tokens", &self.normal("norm", xs.last().unwrap()));
        (0..VOCABULARY).max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap()
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(x: &mut [f64], change: &[f64]) {
    x.iter_mut().zip(change).for_each(|(x, change)| *x += change);
}

fn turned(x: &[f64], position: usize) -> Vec<f64> {
    let element = |i: usize| {
        let angle = position as f64 / 100f64.powf((2 * i % HEAD) as f64 / HEAD as f64);
        let partner = if i % HEAD < HEAD / 2 { -x[i + HEAD / 2] } else { x[i - HEAD / 2] };
        x[i] * angle.cos() + partner * angle.sin()
    };
    (0..x.len()).map(element).collect()
}

fn attention(queries: &[f64], seen: &[(Vec<f64>, Vec<f64>)]) -> Vec<f64> {
    let mut out = Vec::new();
    for (head, query) in queries.chunks(HEAD).enumerate() {
        let at = head / (WIDTH / KEYS) * HEAD;
        let weights =
            seen.iter().map(|(keys, _)| (dot(query, &keys[at..]) / (HEAD as f64).sqrt()).exp());
        let weights = Vec::from_iter(weights);
        let column = |i| Vec::from_iter(seen.iter().map(|(_, values)| values[at + i]));
        out.extend((0..HEAD).map(|i| dot(&weights, &column(i)) / weights.iter().sum::<f64>()));
    }
    out
}

fn config() -> Value {
    json!({
        "model_type": "llama", "vocab_size": VOCABULARY, "hidden_size": WIDTH,
        "intermediate_size": HIDDEN, "num_hidden_layers": LAYERS, "num_attention_heads": WIDTH / HEAD,
        "num_key_value_heads": KEYS / HEAD, "rms_norm_eps": 1e-5, "rope_theta": 100,
        "max_position_embeddings": 64, "eos_token_id": VOCABULARY,
    })
}

/// Its standard output, or its standard error if it fails.
fn decode(model: &Path, args: &[&str]) -> Result<String, String> {
    let output = Command::new(env!("CARGO_BIN_EXE_decode")).arg(model).args(args).output().unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{output:?}"),
    }
}

fn configure(folder: &Path, key: &str, value: Value) {
    let mut config = config();
    config[key] = value;
    fs::write(folder.join("config.json"), config.to_string()).unwrap();
}

#[test]
fn the_text_is_that_of_a_plain_decoder_and_ends_at_the_end_token() {
    let (model, folder) = (Model::random(), tempfile::tempdir().unwrap());
    model.save(folder.path());
    let mut text = vec![3, 14, 15];
    (0..24).for_each(|_| text.push(model.next(&text)));
    let spelled =
        |text: &[usize]| Vec::from_iter(text.iter().map(usize::to_string)).join(" ") + "\n";
    assert_eq!(decode(folder.path(), &["3 14 15", "24"]), Ok(spelled(&text)));

    let first_new = (8..text.len()).find(|&at| !text[..at].contains(&text[at])).unwrap();
    configure(folder.path(), "eos_token_id", json!(text[first_new]));
    let file = folder.path().join("model.safetensors");
    assert_eq!(decode(&file, &["3 14 15", "24"]), Ok(spelled(&text[..first_new])));
}

#[test]
fn bad_input_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, weights) = (folder.path(), folder.path().join("model.safetensors"));
    let says = |args: &[&str], words: &str| {
        let message = decode(folder, args).unwrap_err();
        assert!(message.contains(words), "{message}");
    };
    says(&[], "model.safetensors: No such file");
    Model::random().save(folder);
    says(&[""], "the prompt is empty");
    says(&["1", "many"], "TOKENS must be a whole number");
    says(&["1", "64"], "65 tokens, and the model takes 64");
    for (key, value, words) in [
        ("model_type", json!("gpt2"), "config.json: it is a gpt2 model"),
        ("num_attention_heads", json!(0), "0 heads"),
        ("num_hidden_layers", json!(3), "no model.layers.2.input_layernorm.weight"),
        ("intermediate_size", json!(64), "is [70, 48], but config.json implies [64, 48]"),
    ] {
        configure(folder, key, value);
        says(&["1"], words);
    }
    fs::write(&weights, &fs::read(&weights).unwrap()[..5000]).unwrap();
    says(&["1"], "model.safetensors: incomplete");
}
