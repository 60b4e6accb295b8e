use std::alloc::Layout;

const MAX_PARAMS: usize = 16;

/// The offsets of a kernel's arguments, each aligned as in a C struct.
#[derive(Clone, Copy, Debug)]
pub struct ArgLayout {
    pub(crate) offsets: [usize; MAX_PARAMS],
    pub(crate) size: usize,
}

impl ArgLayout {
    pub(crate) const fn of(params: &[Layout]) -> Self {
        let mut layout = Self { offsets: [0; MAX_PARAMS], size: 0 };
        let mut index = 0;
        while index < params.len() {
            layout.offsets[index] = layout.size.next_multiple_of(params[index].align());
            layout.size = layout.offsets[index] + params[index].size();
            index += 1;
        }
        layout
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aligns_each_argument() {
        let params = [1, 8, 2, 4].map(|size| Layout::from_size_align(size, size).unwrap());
        let layout = ArgLayout::of(&params);
        assert_eq!((&layout.offsets[..4], layout.size), (&[0, 8, 16, 20][..], 24));
    }
}
