//! Continues a text with SmolLM2 or another Llama model, always taking the likeliest token.

mod decoder;
mod kernels;
mod model;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Error, Result, bail, ensure};
use aqlgraph::Device;
use tokenizers::Tokenizer;

use crate::decoder::Decoder;
use crate::model::{Config, Weights};

const USAGE: &str = "usage: decode MODEL [PROMPT [TOKENS]]
MODEL is a safetensors file with config.json and tokenizer.json beside it, or their folder.";

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("decode: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let mut args = std::env::args_os().skip(1);
    let (Some(path), prompt, count, None) = (args.next(), args.next(), args.next(), args.next())
    else {
        bail!(USAGE);
    };
    if path == "--help" || path == "-h" {
        println!("{USAGE}");
        return Ok(());
    }
    let prompt =
        prompt.map_or("The capital of France is".into(), |p| p.to_string_lossy().into_owned());
    let count = count.map_or(Ok(48), |count| count.to_string_lossy().parse());
    let path = PathBuf::from(path);
    let path = if path.is_dir() { path.join("model.safetensors") } else { path };
    continue_text(&path, &prompt, count.context("TOKENS must be a whole number")?)
}

/// Reads the file at `path` by `read`, and names it in any error.
fn open<T>(path: &Path, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    read(path).with_context(|| path.display().to_string())
}

fn continue_text(path: &Path, prompt: &str, count: usize) -> Result<()> {
    let device = Device::cpu()?;
    let weights = open(path, |path| Weights::map(&device, path))?;
    let config = open(&path.with_file_name("config.json"), Config::read)?;
    let read_tokenizer = |path: &Path| Tokenizer::from_file(path).map_err(Error::from_boxed);
    let tokenizer = open(&path.with_file_name("tokenizer.json"), read_tokenizer)?;

    let encoding = tokenizer.encode(prompt, true).map_err(Error::from_boxed)?;
    let (given, shape, most) = (encoding.get_ids(), config.shape(), config.max_position_embeddings);
    let positions = given.len().saturating_add(count);
    ensure!(!given.is_empty(), "the prompt is empty");
    ensure!(positions <= most, "that makes {positions} tokens, and the model takes {most}");
    let is_known = |&token: &u32| (token as usize) < shape.vocabulary;
    ensure!(given.iter().all(is_known), "the tokenizer is another model's");
    let tensor = |name: &str, shape: &[usize]| open(path, |_| weights.tensor(name, shape));
    let mut decoder = Decoder::new(&device, shape, positions, tensor)?;

    let (mut text, mut out) = (tokenizer.decode_stream(true), std::io::stdout().lock());
    let (began, mut fed) = (Instant::now(), 0);
    for position in 0..positions {
        let token = match given.get(position) {
            Some(&token) => token,
            None => match decoder.logits.with(kernels::likeliest)? {
                token if token == config.eos_token_id => break,
                token => token,
            },
        };
        write!(out, "{}", text.step(token).map_err(Error::from_boxed)?.unwrap_or_default())?;
        out.flush()?;
        if position + 1 < positions {
            decoder.feed(token, position, position + 1 >= given.len())?;
            fed += 1;
        }
    }
    writeln!(out)?;
    if count > 0 {
        eprintln!("{fed} tokens, {:.1?} each", began.elapsed() / fed);
    }
    Ok(())
}
