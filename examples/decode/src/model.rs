//! A model's files, as Hugging Face publishes them.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use aqlgraph::{Buffer, Device};
use memmap2::Mmap;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

use crate::kernels::Shape;

/// What `config.json` says.
#[derive(Deserialize)]
pub struct Config {
    pub eos_token_id: u32,
    pub max_position_embeddings: usize,
    model_type: String,
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: usize,
    rms_norm_eps: f32,
    rope_theta: f32,
    rope_scaling: Option<serde::de::IgnoredAny>,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let config: Self = serde_json::from_slice(&fs::read(path)?)?;
        ensure!(config.model_type == "llama", "it is a {} model, not Llama", config.model_type);
        ensure!(config.rope_scaling.is_none(), "rope_scaling is not supported");
        ensure!(!config.attention_bias && !config.mlp_bias, "biases are not supported");
        let Shape { width, heads, key_heads, .. } = config.shape();
        ensure!(
            width > 0 && width.is_multiple_of(heads) && heads.is_multiple_of(key_heads),
            "{heads} heads with {key_heads} for keys do not divide a width of {width}"
        );
        Ok(config)
    }

    pub fn shape(&self) -> Shape {
        Shape {
            vocabulary: self.vocab_size,
            width: self.hidden_size,
            hidden: self.intermediate_size,
            layers: self.num_hidden_layers,
            heads: self.num_attention_heads,
            key_heads: self.num_key_value_heads,
            rope_theta: self.rope_theta,
            norm_epsilon: self.rms_norm_eps,
        }
    }
}

/// A safetensors file, mapped. Kernels read the weights where the system's page cache has them.
pub struct Weights {
    metadata: Metadata,
    data: Buffer<u8>,
}

impl Weights {
    pub fn map(device: &Device, path: &Path) -> Result<Self> {
        // SAFETY: nothing may change the file while this runs, as for any program that maps one.
        let map = unsafe { Mmap::map(&File::open(path)?)? };
        let (header_bytes, metadata) = SafeTensors::read_metadata(&map)?;
        let data = device.wrap(map)?.slice(size_of::<u64>() + header_bytes..)?;
        Ok(Self { metadata, data })
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Buffer<u16>> {
        // A small model uses its embeddings at both ends.
        let tied =
            || self.metadata.info("model.embed_tokens.weight").filter(|_| name == "lm_head.weight");
        let info = self.metadata.info(name).or_else(tied).with_context(|| format!("no {name}"))?;
        ensure!(
            info.dtype == Dtype::BF16,
            "{name} is {:?}, and only BF16 is supported",
            info.dtype
        );
        ensure!(
            info.shape == shape,
            "{name} is {:?}, but config.json implies {shape:?}",
            info.shape
        );
        let (start, end) = info.data_offsets;
        self.data.slice(start..end)?.cast().with_context(|| name.to_owned())
    }
}
