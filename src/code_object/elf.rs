//! The ELF file around compiled kernels, checked as far as a loader relies on it.

use std::ops::Range;

use hashbrown::HashSet;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as LE, ReadRef, SectionIndex, SymbolIndex};

use super::bundle::starts_with;
use crate::error::{Error, ErrorKind, Result, refuse};

type Header = FileHeader64<LE>;
type Section = elf::SectionHeader64<LE>;

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;
const STT_AMDGPU_HSA_KERNEL: u8 = 10;
const DESCRIPTOR_BYTES: u64 = 64;

/// The widest gap that a linker leaves after a segment's last section.
const MAX_PADDING: u64 = 1 << 21;

/// A shared object whose segments, sections, symbols and relocations lie within it.
pub(super) struct Elf<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    sections: SectionTable<'a, Header>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (header, needed) = (header(bytes)?, length(bytes)?);
        if needed > bytes.len() as u64 {
            refuse!(
                InvalidCode,
                "the code object is cut short: it has {} bytes of {needed}",
                bytes.len()
            );
        }
        if header.e_type(LE) != elf::ET_DYN {
            refuse!(
                InvalidCode,
                "the ELF file is not a linked code object. Build one with `aqlgraph-hipcc --genco`"
            );
        }
        let elf = Self { bytes, header, sections: header.sections(LE, bytes).map_err(damaged)? };
        let loaded = elf.check_segments()?;
        for (index, section) in elf.sections.enumerate() {
            elf.check_section(index, section, &loaded)?;
        }
        Ok(elf)
    }

    pub fn is_for_gpu(&self) -> bool {
        self.header.e_machine(LE) == elf::EM_AMDGPU
    }

    pub fn flags(&self) -> u32 {
        self.header.e_flags(LE)
    }

    pub fn check_version(&self) -> Result<()> {
        let ident = self.header.e_ident();
        if !self.is_for_gpu() || ident.os_abi != ELFOSABI_AMDGPU_HSA {
            refuse!(InvalidCode, "the ELF file is not a code object for amdgcn-amd-amdhsa");
        }
        // The header counts from version 2.
        match ident.abi_version.saturating_add(2) {
            4..=6 => Ok(()),
            version => refuse!(
                InvalidCode,
                "the code object is of version {version}, and only 4 to 6 are supported. \
                 Rebuild it with -mcode-object-version=5"
            ),
        }
    }

    /// The MessagePack documents that describe the kernels: one for each file that was linked.
    pub fn metadata_notes(&self) -> Result<Vec<&'a [u8]>> {
        let mut found = Vec::new();
        for section in self.sections.iter() {
            let Some(notes) = section.notes(LE, self.bytes).map_err(damaged)? else { continue };
            for note in notes {
                let note = note.map_err(damaged)?;
                if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                    found.push(note.desc());
                }
            }
        }
        Ok(found)
    }

    pub fn has_symbol_with(&self, start: &str) -> bool {
        let tables = [elf::SHT_SYMTAB, elf::SHT_DYNSYM]
            .map(|kind| self.sections.symbols(LE, self.bytes, kind));
        tables.iter().flatten().any(|symbols| {
            let mut names =
                symbols.iter().filter_map(|symbol| symbols.symbol_name(LE, symbol).ok());
            names.any(|name| name.starts_with(start.as_bytes()))
        })
    }

    /// Checks that each of `names` is a whole, aligned kernel descriptor.
    pub fn check_descriptors<'n>(&self, mut names: impl Iterator<Item = &'n str>) -> Result<()> {
        let symbols = self.sections.symbols(LE, self.bytes, elf::SHT_DYNSYM).map_err(damaged)?;
        let descriptors: HashSet<&[u8]> = symbols
            .iter()
            .filter(|symbol| symbol.is_definition(LE, symbols.strings()))
            .filter(|symbol| symbol.st_size(LE) == DESCRIPTOR_BYTES)
            .filter(|symbol| symbol.st_value(LE).is_multiple_of(DESCRIPTOR_BYTES))
            .filter_map(|symbol| symbols.symbol_name(LE, symbol).ok())
            .collect();
        match names.find(|name| !descriptors.contains(name.as_bytes())) {
            Some(name) => Err(damaged(format_args!("it has no kernel descriptor {name:?}"))),
            None => Ok(()),
        }
    }

    /// The addresses that the loaded segments span. A loader allocates that much, and copies each
    /// segment to its place there.
    fn check_segments(&self) -> Result<Range<u64>> {
        let segments = self.header.program_headers(LE, self.bytes).map_err(damaged)?;
        let mut loaded: Option<Range<u64>> = None;
        for segment in segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD) {
            let (start, size) = (segment.p_vaddr(LE), segment.p_memsz(LE));
            let so_far = loaded.get_or_insert(start..start);
            if start < so_far.end || segment.p_filesz(LE) > size {
                return Err(damaged("its segments overlap"));
            }
            so_far.end = start.saturating_add(size);
        }
        let Some(loaded) = loaded else { return Err(damaged("it has no segment to load")) };
        // ROCr takes address 0 for the object's base.
        if self.is_for_gpu() && loaded.start != 0 {
            return Err(damaged("its first segment is not at address 0"));
        }
        let needed = self.sections.iter().filter(|section| is_loaded(section)).map(addresses);
        // A stripped host object may have no sections to compare with.
        let end = needed.map(|range| range.end).max().or((!self.is_for_gpu()).then_some(u64::MAX));
        if end.is_none_or(|end| loaded.end > end.saturating_add(MAX_PADDING)) {
            return Err(damaged("its segments are larger than their sections"));
        }
        Ok(loaded)
    }

    fn check_section(
        &self,
        index: SectionIndex,
        section: &'a Section,
        loaded: &Range<u64>,
    ) -> Result<()> {
        self.sections.section_name(LE, section).map_err(damaged)?;
        // ROCr's loader crashes on any of these.
        let is_misplaced = (section.sh_type(LE) == elf::SHT_NULL) != (index.0 == 0);
        let applies_to_none = section.sh_type(LE) == elf::SHT_RELA
            && section.sh_info(LE) as usize >= self.sections.len();
        let is_overaligned = section.sh_addralign(LE) >= u32::MAX.into();
        if self.is_for_gpu() && (is_misplaced || applies_to_none || is_overaligned) {
            return Err(damaged(format_args!("the header of section {} is invalid", index.0)));
        }
        if is_loaded(section) && !covers(loaded, &addresses(section)) {
            return Err(damaged(format_args!("section {} lies outside its segments", index.0)));
        }
        if let Some(symbols) =
            section.symbols(LE, self.bytes, &self.sections, index).map_err(damaged)?
        {
            self.check_symbols(&symbols, loaded)?;
        }
        let relocations = section.rela(LE, self.bytes).map_err(damaged)?;
        if let Some((relocations, link)) = relocations.filter(|_| is_loaded(section)) {
            let symbols =
                self.sections.symbol_table_by_index(LE, self.bytes, link).map_err(damaged)?;
            if !relocations.iter().all(|relocation| {
                let at = relocation.r_offset.get(LE);
                let symbol = relocation.r_sym(LE, false) as usize;
                covers(loaded, &(at..at.saturating_add(4))) && symbol < symbols.len()
            }) {
                return Err(damaged("a relocation points outside it"));
            }
        }
        Ok(())
    }

    fn check_symbols(&self, symbols: &SymbolTable<'a, Header>, loaded: &Range<u64>) -> Result<()> {
        for (index, symbol) in symbols.iter().enumerate() {
            let name = symbols.symbol_name(LE, symbol).map_err(damaged)?;
            let home = symbols.symbol_section(LE, symbol, SymbolIndex(index)).map_err(damaged)?;
            let home = home.map(|home| self.sections.section(home)).transpose().map_err(damaged)?;
            let start = symbol.st_value(LE);
            let place = start..start.saturating_add(symbol.st_size(LE));
            let is_data = symbol.st_type() == elf::STT_OBJECT;
            let has_address = is_data || symbol.st_type() == elf::STT_FUNC;
            let is_kernel = name.ends_with(b".kd") || symbol.st_type() == STT_AMDGPU_HSA_KERNEL;
            // ROCr reads a kernel's descriptor from the file, and asks any data for its section.
            let is_astray = match home {
                _ if is_kernel && self.is_for_gpu() => !home.is_some_and(|home| {
                    home.sh_type(LE) == elf::SHT_PROGBITS && covers(&addresses(home), &place)
                }),
                // It also finds the address of any data, even empty, and of what a relocation names.
                Some(_) if self.is_for_gpu() && has_address && !loaded.contains(&start) => true,
                Some(home) => is_data && !place.is_empty() && !covers(&addresses(home), &place),
                None => is_data && self.is_for_gpu() && symbol.is_undefined(LE),
            };
            if is_astray {
                let name = String::from_utf8_lossy(name);
                return Err(damaged(format_args!("{name:?} lies outside its section")));
            }
        }
        Ok(())
    }
}

/// How long the file is, by its headers.
pub(super) fn length<'a>(image: impl ReadRef<'a>) -> Result<u64> {
    let header = header(image)?;
    let cut_short = |error| {
        let message = format!("the code object is cut short or damaged: {error}");
        Error::new(ErrorKind::InvalidCode, message)
    };
    let segments = header.program_headers(LE, image).map_err(cut_short)?;
    let sections = header.section_headers(LE, image).map_err(cut_short)?;
    let tables = [
        (0, size_of::<Header>() as u64),
        (header.e_phoff(LE), size_of_val(segments) as u64),
        (header.e_shoff(LE), size_of_val(sections) as u64),
    ];
    let parts = tables
        .into_iter()
        .chain(segments.iter().map(|segment| segment.file_range(LE)))
        .chain(sections.iter().filter_map(|section| section.file_range(LE)));
    Ok(parts.map(|(offset, size)| offset.saturating_add(size)).fold(0, u64::max))
}

fn header<'a>(image: impl ReadRef<'a>) -> Result<&'a Header> {
    if !starts_with(image, &elf::ELFMAG) {
        refuse!(
            InvalidCode,
            "the image is neither an offload bundle nor a code object. \
             Build one with `aqlgraph-hipcc --genco`"
        );
    }
    match Header::parse(image) {
        Ok(header) if header.is_little_endian() => Ok(header),
        _ => refuse!(InvalidCode, "the ELF file is cut short, or is not 64-bit little-endian"),
    }
}

fn is_loaded(section: &Section) -> bool {
    // Thread-local sections are templates, which take no room of their own.
    section.sh_flags(LE) & u64::from(elf::SHF_ALLOC | elf::SHF_TLS) == u64::from(elf::SHF_ALLOC)
        && section.sh_size(LE) > 0
}

fn addresses(section: &Section) -> Range<u64> {
    section.sh_addr(LE)..section.sh_addr(LE).saturating_add(section.sh_size(LE))
}

fn covers(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidCode, format!("the code object is damaged: {cause}"))
}
