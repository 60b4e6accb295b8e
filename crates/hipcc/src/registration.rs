//! Lets static constructors launch kernels. Clang registers a source's kernels after that source's
//! constructors have run. AMD's library aborts if they are registered twice, so the registration
//! changes places with a constructor that comes first and does nothing.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

use crate::output;

/// Defines the constructor that does nothing.
pub const HEADER: &str = "hip/detail/early_slot.h";

/// An ELF64 relocation is a place, and then the symbol and addend that say what goes there.
const RELOCATION_SIZE: usize = 24;
const PLACE_SIZE: usize = 8;

/// Leaves alone what is not machine code, such as the output of `-flto`.
pub fn move_first(object: &Path) -> Result<()> {
    if !object.is_file() {
        return Ok(());
    }
    let mut bytes = fs::read(object)?;
    let Some(targets) = targets(&bytes) else { return Ok(()) };
    let [first, second] = bytes.get_disjoint_mut(targets)?;
    first.swap_with_slice(second);
    output::write(object, &bytes)
}

fn targets(bytes: &[u8]) -> Option<[Range<usize>; 2]> {
    let file = object::File::parse(bytes).ok()?;
    Some([
        target(&file, ".init_array.00100", "_ZL21__aqlgraph_do_nothingv")?,
        target(&file, ".init_array", "__hip_module_ctor")?,
    ])
}

/// The bytes of the file that put `function` in `list`, a section of constructors.
fn target(file: &object::File, list: &str, function: &str) -> Option<Range<usize>> {
    let function = file.symbol_by_name(function)?;
    let points_at_it = |relocation: object::Relocation| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return false };
        file.symbol_by_index(index).is_ok_and(|base| {
            base.section() == function.section()
                && base.address().wrapping_add_signed(relocation.addend()) == function.address()
        })
    };
    // A template's static member has a list of its own, under the same name.
    file.sections().filter(|section| section.name() == Ok(list)).find_map(|section| {
        let index = section.relocations().position(|(_, relocation)| points_at_it(relocation))?;
        // LLVM writes a section's relocations right after it.
        let table = file.section_by_index(object::SectionIndex(section.index().0 + 1)).ok()?;
        let is_its_table = table.name().ok()?.strip_prefix(".rela") == Some(list);
        let start =
            table.file_range().filter(|_| is_its_table)?.0 as usize + index * RELOCATION_SIZE;
        Some(start + PLACE_SIZE..start + RELOCATION_SIZE)
    })
}
