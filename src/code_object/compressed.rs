//! Offload bundles that clang has compressed: a header, and then a zlib or Zstandard stream.

use std::borrow::Cow;
use std::io::Read;

use object::{LittleEndian, ReadRef, U16, U32, U64};
use ruzstd::decoding::StreamingDecoder;

use super::bundle::starts_with;
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::limits::MAX_IMAGE_BYTES;

pub(super) const MAGIC: &[u8] = b"CCOB";

const ZLIB: u16 = 0;
const ZSTANDARD: u16 = 1;

pub(super) struct Header {
    method: u16,
    /// With the header. Version 1 does not tell.
    pub file_bytes: Option<u64>,
    plain_bytes: u64,
    stream_start: u64,
}

impl Header {
    pub fn of<'a>(image: impl ReadRef<'a>) -> Result<Self> {
        let short = || Error::new(ErrorKind::InvalidCode, "the compressed bundle is cut short");
        let mut at = MAGIC.len() as u64;
        let [version, method] = image
            .read::<[U16<LittleEndian>; 2]>(&mut at)
            .map_err(|()| short())?
            .map(|it| it.get(LittleEndian));
        if !(1..=3).contains(&version) {
            refuse!(
                InvalidCode,
                "the compressed bundle has version {version}, and this aqlgraph reads 1 to 3"
            );
        }
        let mut size = || {
            match version {
                3 => image.read::<U64<LittleEndian>>(&mut at).map(|it| it.get(LittleEndian)),
                _ => image.read::<U32<LittleEndian>>(&mut at).map(|it| it.get(LittleEndian).into()),
            }
            .map_err(|()| short())
        };
        let file_bytes = (version > 1).then(&mut size).transpose()?;
        let plain_bytes = size()?;
        // A hash of the plain bytes comes last.
        Ok(Self { method, file_bytes, plain_bytes, stream_start: at + size_of::<u64>() as u64 })
    }
}

/// The bundle that `image` holds, if it is a compressed one, and otherwise `image` itself.
pub(crate) fn decompressed(image: &[u8]) -> Result<Cow<'_, [u8]>> {
    if !starts_with(image, MAGIC) {
        return Ok(image.into());
    }
    let Header { method, file_bytes, plain_bytes, stream_start } = Header::of(image)?;
    if plain_bytes > MAX_IMAGE_BYTES as u64 {
        refuse!(
            InvalidCode,
            "the compressed bundle holds {plain_bytes} bytes, and the limit is {MAX_IMAGE_BYTES}"
        );
    }
    let Some(stream) =
        image.get(stream_start as usize..file_bytes.map_or(image.len(), |end| end as usize))
    else {
        refuse!(InvalidCode, "the compressed bundle is cut short");
    };
    let plain = match method {
        ZLIB => {
            miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(stream, plain_bytes as usize)
                .ok()
        }
        ZSTANDARD => {
            // Clang makes the window as large as the bundle.
            let decoder =
                StreamingDecoder::new_with_max_window_size(stream, MAX_IMAGE_BYTES as u64 + 1);
            let mut plain = Vec::new();
            decoder
                .ok()
                .and_then(|it| it.take(plain_bytes + 1).read_to_end(&mut plain).ok())
                .map(|_| plain)
        }
        _ => refuse!(
            InvalidCode,
            "the bundle is compressed by method {method}, which is neither zlib nor Zstandard"
        ),
    };
    match plain {
        Some(plain) if plain.len() as u64 == plain_bytes => Ok(plain.into()),
        _ => refuse!(InvalidCode, "the compressed bundle is damaged"),
    }
}
