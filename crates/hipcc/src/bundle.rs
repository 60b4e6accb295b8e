//! Writes and reads clang's offload bundles, which saves a run of `clang-offload-bundler`.

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// AMD's loader maps each code object from its offset in the file.
const ALIGNMENT: usize = 4096;

#[derive(PartialEq)]
pub struct Entry {
    pub id: String,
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

/// The entries of the bundle that `bytes` start with, and its length.
pub fn unpack(bytes: &[u8]) -> Option<(Vec<Entry>, usize)> {
    fn word(table: &mut &[u8]) -> Option<usize> {
        u64::from_le_bytes(table.split_off(..8)?.try_into().ok()?).try_into().ok()
    }
    let mut table = bytes.strip_prefix(MAGIC)?;
    let (mut entries, mut length) = (Vec::new(), MAGIC.len());
    for _ in 0..word(&mut table)? {
        let (start, size, id_size) = (word(&mut table)?, word(&mut table)?, word(&mut table)?);
        let id = String::from_utf8(table.split_off(..id_size)?.to_vec()).ok()?;
        entries.push(Entry { id, code: bytes.get(start..)?.get(..size)?.to_vec() });
        length = length.max(start + size);
    }
    Some((entries, length))
}
