//! The bytes of a rectangle in a row-major matrix.

use std::ops::Range;

/// Equal rows at equal distances, from the start of `span` to its end.
#[derive(Clone)]
pub(crate) struct Rows {
    pub span: Range<usize>,
    /// From one row's start to the next one's, which leaves a gap. 0 if `span` is all one row.
    pub pitch: usize,
}

impl Rows {
    /// The rows that end after `byte`, in order.
    pub fn after(&self, byte: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let Range { start, end } = self.span;
        let (width, pitch) = match self.pitch {
            0 => (end - start, (end - start).max(1)),
            pitch => ((end - start) % pitch, pitch),
        };
        let skipped = byte.checked_sub(start + width).map_or(0, |past| past / pitch + 1);
        (start + skipped * pitch..end).step_by(pitch).map(move |row| row..row + width)
    }

    pub fn all(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        self.after(0)
    }

    /// Whether the two have a byte in common.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.span.start.max(other.span.start) < self.span.end.min(other.span.end)
            && (self.pitch | other.pitch == 0 || self.meets_in_a_row(other))
    }

    fn meets_in_a_row(&self, other: &Self) -> bool {
        let (sparse, dense) = match self.pitch == 0 || self.pitch > other.pitch && other.pitch > 0 {
            true => (self, other),
            false => (other, self),
        };
        // At the same pitch, whatever later rows meet, the first two do.
        let tried = if self.pitch == other.pitch { 2 } else { usize::MAX };
        let rows = sparse.after(dense.span.start).take_while(|row| row.start < dense.span.end);
        rows.take(tried).any(|row| dense.after(row.start).next().is_some_and(|r| r.start < row.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rectangles_overlap_just_when_they_share_a_byte() {
        let mut all: Vec<(Rows, u64)> = Vec::new();
        for start in 0..9 {
            all.extend((0..9).map(|n| (Rows { span: start..start + n, pitch: 0 }, (1 << n) - 1)));
            for (pitch, rows) in (2..6).flat_map(|pitch| (2..5).map(move |rows| (pitch, rows))) {
                for width in 1..pitch {
                    let span = start..start + (rows - 1) * pitch + width;
                    let bits = (0..rows).map(|row| ((1u64 << width) - 1) << (row * pitch)).sum();
                    all.push((Rows { span, pitch }, bits));
                }
            }
        }
        all.iter_mut().for_each(|(rows, bits)| *bits <<= rows.span.start);
        for (a, a_bits) in &all {
            assert_eq!(a.all().flatten().map(|byte| 1 << byte).sum::<u64>(), *a_bits);
            for (b, b_bits) in &all {
                assert_eq!(a.overlaps(b), a_bits & b_bits != 0, "{a_bits:b} and {b_bits:b}");
            }
        }
    }
}
