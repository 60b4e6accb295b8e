//! Writes clang's offload bundles, which saves a run of `clang-offload-bundler`.

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// AMD's loader maps each code object from its offset in the file.
const ALIGNMENT: usize = 4096;

pub struct Entry {
    id: String,
    pub code: Vec<u8>,
}

impl Entry {
    pub fn cpu(code: Vec<u8>) -> Self {
        Self { id: format!("host-{}-unknown-linux-gnu-", std::env::consts::ARCH), code }
    }

    pub fn gpu(target: &str, code: Vec<u8>) -> Self {
        Self { id: format!("hipv4-amdgcn-amd-amdhsa--{target}"), code }
    }
}

pub fn pack(entries: &[Entry]) -> Vec<u8> {
    let word = |value: usize| (value as u64).to_le_bytes();
    let table_size: usize = entries.iter().map(|entry| 3 * 8 + entry.id.len()).sum();
    let mut table = [MAGIC, &word(entries.len())].concat();
    let mut bundle = vec![0; table.len() + table_size];
    for entry in entries {
        bundle.resize(bundle.len().next_multiple_of(ALIGNMENT), 0);
        table.extend([bundle.len(), entry.code.len(), entry.id.len()].into_iter().flat_map(word));
        table.extend(entry.id.as_bytes());
        bundle.extend(&entry.code);
    }
    bundle[..table.len()].copy_from_slice(&table);
    bundle
}
