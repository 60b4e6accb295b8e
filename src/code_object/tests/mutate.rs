//! Random damage to compiled code, for the tests of the parsers and of what ROCr is given.

/// `AQLGRAPH_TEST_MUTATIONS` sets a longer run.
pub fn rounds(usually: usize) -> usize {
    std::env::var("AQLGRAPH_TEST_MUTATIONS").map_or(usually, |n| n.parse().unwrap())
}

pub fn mutated(rng: &mut fastrand::Rng, image: &[u8]) -> Vec<u8> {
    let mut image = image.to_vec();
    (0..rng.u8(1..4)).for_each(|_| mutate(rng, &mut image));
    image
}

fn mutate(rng: &mut fastrand::Rng, image: &mut [u8]) {
    // Headers and metadata come first, and the section table last.
    let at = match rng.u8(..4) {
        0 => rng.usize(..256),
        1 => rng.usize(image.len() - 1024..image.len()),
        _ => rng.usize(..image.len()),
    };
    let extremes = [0, 1, 64, image.len() as u64, i32::MAX as u64, u32::MAX.into(), u64::MAX];
    match rng.u8(..3) {
        0 => image[at] ^= 1 << rng.u8(..8),
        1 => image[at] = rng.u8(..),
        _ => {
            let extreme = rng.choice(extremes).unwrap().to_le_bytes();
            image[at & !3..].iter_mut().zip(extreme).for_each(|(place, byte)| *place = byte);
        }
    }
}
