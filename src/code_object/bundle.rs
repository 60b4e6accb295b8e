//! Clang's offload bundles: a table of named entries, and then their bytes.

use std::marker::PhantomData;
use std::ops::Range;

use object::{LittleEndian, ReadRef, U64};

use super::{compressed, elf};
use crate::error::{Error, ErrorKind, Result, refuse};
use crate::limits::MAX_IMAGE_BYTES;

const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// Far more than any compiler writes, so that a damaged table ends soon.
const MAX_ENTRIES: u64 = 1024;
const MAX_ID_BYTES: u64 = 1024;

/// The code for one target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry<'a> {
    /// Such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub id: &'a str,
    pub bytes: &'a [u8],
}

/// Whether `image` starts as a plain bundle does.
pub(crate) fn is_bundle(image: &[u8]) -> bool {
    starts_with(image, MAGIC)
}

pub(crate) fn entries(image: &[u8]) -> Result<Vec<Entry<'_>>> {
    let (table, _) = table(image)?;
    let entries = table.into_iter().map(|(id, range)| {
        let Ok(bytes) = image.read_bytes_at(range.start, range.end - range.start) else {
            refuse!(
                InvalidCode,
                "the offload bundle is cut short: it has {} bytes, and its entry {id:?} ends at {}",
                image.len(),
                range.end
            );
        };
        Ok(Entry { id, bytes })
    });
    entries.collect()
}

/// The bundle or ELF file at `start`, whose length only its own headers tell.
///
/// # Safety
///
/// `start` points at a whole bundle or ELF file that stays unchanged for `'a`, or at anything else
/// that is readable up to the first byte in which it differs from their magic numbers.
pub unsafe fn image_at<'a>(start: *const u8) -> Result<&'a [u8]> {
    let image = Unbounded { start, lifetime: PhantomData };
    let len = if starts_with(image, compressed::MAGIC) {
        let Some(len) = compressed::Header::of(image)?.file_bytes else {
            refuse!(
                InvalidCode,
                "the compressed bundle is of version 1, which has no length. Load it from a file, or rebuild it"
            );
        };
        len
    } else if starts_with(image, MAGIC) {
        let (table, table_end) = table(image)?;
        let filled = table.iter().filter(|(_, range)| !range.is_empty());
        filled.map(|(_, range)| range.end).fold(table_end, u64::max)
    } else {
        elf::length(image)?
    };
    image.read_bytes_at(0, len).map_err(|()| {
        let message = format!("the image claims {len} bytes, and the limit is {MAX_IMAGE_BYTES}");
        Error::new(ErrorKind::InvalidCode, message)
    })
}

/// Reads no further than the first byte that differs.
pub(super) fn starts_with<'a>(image: impl ReadRef<'a>, magic: &[u8]) -> bool {
    (0..).zip(magic).all(|(offset, byte)| image.read_at::<u8>(offset) == Ok(byte))
}

type Row<'a> = (&'a str, Range<u64>);

/// Each entry's id and place, and where the table ends.
fn table<'a>(image: impl ReadRef<'a>) -> Result<(Vec<Row<'a>>, u64)> {
    if !starts_with(image, MAGIC) {
        refuse!(InvalidCode, "the image is not an offload bundle");
    }
    let mut at = MAGIC.len() as u64;
    let number =
        |at: &mut u64| image.read::<U64<LittleEndian>>(at).ok().map(|n| n.get(LittleEndian));
    let rows = number(&mut at).filter(|&count| count <= MAX_ENTRIES).and_then(|count| {
        let rows = (0..count).map(|_| {
            let (offset, size) = (number(&mut at)?, number(&mut at)?);
            let id_len = number(&mut at).filter(|&len| len <= MAX_ID_BYTES)?;
            let id = str::from_utf8(image.read_bytes(&mut at, id_len).ok()?).ok()?;
            Some((id, offset..offset.checked_add(size)?))
        });
        rows.collect()
    });
    match rows {
        Some(rows) => Ok((rows, at)),
        None => refuse!(InvalidCode, "the offload bundle's table is damaged or cut short"),
    }
}

/// Memory of unknown length. Only [`image_at`] makes one, and its caller vouches for the reads.
#[derive(Clone, Copy)]
struct Unbounded<'a> {
    start: *const u8,
    lifetime: PhantomData<&'a [u8]>,
}

impl<'a> ReadRef<'a> for Unbounded<'a> {
    fn len(self) -> Result<u64, ()> {
        Err(())
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        if self.start.is_null() || offset.saturating_add(size) > MAX_IMAGE_BYTES as u64 {
            return Err(());
        }
        // SAFETY: only magic numbers and what the headers point at are read, and the caller of
        // `image_at` promises that those are there for `'a`.
        Ok(unsafe { std::slice::from_raw_parts(self.start.add(offset as usize), size as usize) })
    }

    fn read_bytes_at_until(self, _: Range<u64>, _: u8) -> Result<&'a [u8], ()> {
        Err(())
    }
}
