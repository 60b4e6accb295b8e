//! `HIP_VISIBLE_DEVICES`.

/// The GPUs that this process may use, in its own order, as indices into `uuids`.
pub fn visible(uuids: &[String]) -> Vec<usize> {
    let lists = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"].map(std::env::var_os);
    match lists.into_iter().flatten().find(|list| !list.is_empty()) {
        Some(list) => select(&list.to_string_lossy(), uuids),
        None => (0..uuids.len()).collect(),
    }
}

/// As in AMD's HIP, the list ends at the first entry that names no GPU, so `-1` hides them all.
fn select(list: &str, uuids: &[String]) -> Vec<usize> {
    let index = |entry: &str| match entry.trim().to_ascii_lowercase() {
        start if start.starts_with("gpu-") => {
            uuids.iter().position(|uuid| uuid.to_ascii_lowercase().starts_with(&start))
        }
        number => (0..uuids.len()).find(|index| index.to_string() == number),
    };
    let mut chosen = Vec::new();
    for index in list.split(',').map_while(index) {
        if !chosen.contains(&index) {
            chosen.push(index);
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_orders_drops_repeats_and_ends_at_a_bad_entry() {
        let uuids = ["GPU-00aa", "GPU-00bb", "GPU-11cc"].map(String::from);
        for (list, expected) in [
            ("2,0", &[2, 0][..]),
            ("1, 1,0,", &[1, 0]),
            ("0,3,1", &[0]),
            ("0,01,2", &[0]),
            ("-1,0", &[]),
            ("GPU-11,GPU-00BB,2,GPU-ff,0", &[2, 1]),
        ] {
            assert_eq!(select(list, &uuids), expected, "{list}");
        }
    }
}
