//! What a code object's MessagePack notes say about its kernels.

use rmpv::ValueRef;

use super::elf::damaged;
use super::{Hidden, HiddenArg, Target};
use crate::error::Result;

/// Kernels' arguments are six levels down, and the decoder counts each level twice.
const MAX_DEPTH: usize = 32;

/// Larger than any block that a runtime accepts, and small enough to allocate.
const MAX_KERNARG_BYTES: u32 = 1 << 20;

/// One kernel of a code object. All its arguments lie apart, and within `kernarg_size`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KernelInfo {
    pub name: String,
    /// The name of its descriptor, which ends in `.kd`.
    pub symbol: String,
    pub args: Vec<Arg>,
    pub hidden: Vec<HiddenArg>,
    pub kernarg_size: u32,
    /// A power of two.
    pub kernarg_align: u32,
    pub group_segment_size: u32,
    pub private_segment_size: u32,
    pub max_workgroup_size: u32,
    /// Whether its stack may outgrow `private_segment_size`, as with recursion.
    pub dynamic_stack: bool,
    /// Whether it was compiled for grids of whole workgroups only.
    pub needs_whole_groups: bool,
    /// Of each work-item, with any accumulation registers.
    pub vector_registers: u32,
    pub accumulation_registers: u32,
    /// Of each wave.
    pub scalar_registers: u32,
    /// 32 or 64.
    pub wave_size: u32,
    /// Whether its workgroups spread over a pair of RDNA's compute units.
    pub spans_unit_pairs: bool,
    pub role: Role,
}

/// An argument that the caller passes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Arg {
    pub offset: u32,
    pub size: u32,
    pub kind: ArgKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ArgKind {
    Value,
    GlobalBuffer,
    DynamicShared,
    /// An image, sampler, pipe or queue, by its name in the metadata.
    Other(String),
}

/// Who launches a kernel: the program, or the runtime as it loads and unloads the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Normal,
    Init,
    Fini,
}

#[derive(Default)]
pub(super) struct Metadata {
    pub target: Option<Target>,
    pub kernels: Vec<KernelInfo>,
}

pub(super) fn parse(notes: &[&[u8]]) -> Result<Metadata> {
    if notes.is_empty() {
        return Err(damaged("it has no metadata"));
    }
    let mut metadata = Metadata::default();
    for mut note in notes.iter().copied() {
        let root = rmpv::decode::read_value_ref_with_max_depth(&mut note, MAX_DEPTH)
            .map_err(|error| damaged(format_args!("its metadata is not MessagePack ({error})")))?;
        let root = Fields::of(&root)?;
        if let Some(target) = root.optional("amdhsa.target", text)? {
            metadata.target = Target::parse(target).ok();
        }
        for kernel in root.required("amdhsa.kernels", list)? {
            let fields = Fields::of(kernel)?;
            let name = fields.required(".name", text)?;
            let kernel = kernel_info(name, fields);
            metadata.kernels.push(kernel.map_err(|e| e.about(format_args!("kernel {name:?}")))?);
        }
    }
    Ok(metadata)
}

fn kernel_info(name: &str, fields: Fields) -> Result<KernelInfo> {
    let mut kernel = KernelInfo {
        name: name.to_owned(),
        symbol: fields.required(".symbol", text)?.to_owned(),
        args: Vec::new(),
        hidden: Vec::new(),
        kernarg_size: fields.required(".kernarg_segment_size", |value| {
            number(value).filter(|&size| size <= MAX_KERNARG_BYTES)
        })?,
        kernarg_align: fields.required(".kernarg_segment_align", |value| {
            number(value).filter(|&align| align.is_power_of_two() && align <= MAX_KERNARG_BYTES)
        })?,
        group_segment_size: fields.required(".group_segment_fixed_size", number)?,
        private_segment_size: fields.required(".private_segment_fixed_size", number)?,
        max_workgroup_size: fields.required(".max_flat_workgroup_size", number)?,
        dynamic_stack: fields.optional(".uses_dynamic_stack", flag)?.unwrap_or(false),
        needs_whole_groups: fields.optional(".uniform_work_group_size", flag)?.unwrap_or(false),
        vector_registers: fields.required(".vgpr_count", number)?,
        accumulation_registers: fields.optional(".agpr_count", number)?.unwrap_or(0),
        scalar_registers: fields.required(".sgpr_count", number)?,
        wave_size: fields.required(".wavefront_size", |value| {
            number(value).filter(|size| matches!(size, 32 | 64))
        })?,
        spans_unit_pairs: fields.optional(".workgroup_processor_mode", flag)?.unwrap_or(false),
        role: fields.optional(".kind", role)?.unwrap_or(Role::Normal),
    };
    let mut end = 0;
    for (index, arg) in fields.optional(".args", list)?.unwrap_or_default().iter().enumerate() {
        let arg = Fields::of(arg)?;
        let (offset, size) = (arg.required(".offset", number)?, arg.required(".size", number)?);
        if offset < end || offset.saturating_add(size) > kernel.kernarg_size {
            return Err(damaged(format_args!(
                "argument {index} overlaps another, or lies outside the block"
            )));
        }
        end = offset + size;
        let kind = match arg.required(".value_kind", text)? {
            "hidden_none" => continue,
            name if name.starts_with("hidden_") => {
                let kind = Hidden::named(name);
                if !matches!((&kind, size), (Hidden::Unknown(_), _) | (_, 2 | 4 | 8)) {
                    return Err(damaged(format_args!("{name} has {size} bytes")));
                }
                kernel.hidden.push(HiddenArg { offset, size, kind });
                continue;
            }
            "by_value" => ArgKind::Value,
            "global_buffer" => ArgKind::GlobalBuffer,
            "dynamic_shared_pointer" => ArgKind::DynamicShared,
            other => ArgKind::Other(other.to_owned()),
        };
        kernel.args.push(Arg { offset, size, kind });
    }
    Ok(kernel)
}

/// A map with text keys.
#[derive(Clone, Copy)]
struct Fields<'v>(&'v [(ValueRef<'v>, ValueRef<'v>)]);

type Reader<'v, T> = fn(&'v ValueRef<'v>) -> Option<T>;

impl<'v> Fields<'v> {
    fn of(value: &'v ValueRef<'v>) -> Result<Self> {
        match value {
            ValueRef::Map(fields) => Ok(Self(fields)),
            _ => Err(damaged("its metadata has something else in place of a map")),
        }
    }

    fn optional<T>(self, key: &str, read: Reader<'v, T>) -> Result<Option<T>> {
        let field = self.0.iter().find(|(name, _)| text(name) == Some(key));
        let invalid = || damaged(format_args!("its metadata has an invalid {key}"));
        field.map(|(_, value)| read(value).ok_or_else(invalid)).transpose()
    }

    fn required<T>(self, key: &str, read: Reader<'v, T>) -> Result<T> {
        self.optional(key, read)?.ok_or_else(|| damaged(format_args!("its metadata lacks {key}")))
    }
}

/// Names go on to C, so they hold no NUL.
fn text<'v>(value: &'v ValueRef<'v>) -> Option<&'v str> {
    match value {
        ValueRef::String(text) => text.as_str().filter(|text| !text.contains('\0')),
        _ => None,
    }
}

fn list<'v>(value: &'v ValueRef<'v>) -> Option<&'v [ValueRef<'v>]> {
    value.as_array().map(Vec::as_slice)
}

fn number(value: &ValueRef) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn flag(value: &ValueRef) -> Option<bool> {
    match value {
        ValueRef::Boolean(flag) => Some(*flag),
        _ => value.as_u64().map(|number| number != 0),
    }
}

fn role<'v>(value: &'v ValueRef<'v>) -> Option<Role> {
    match text(value)? {
        "normal" => Some(Role::Normal),
        "init" => Some(Role::Init),
        "fini" => Some(Role::Fini),
        _ => None,
    }
}
