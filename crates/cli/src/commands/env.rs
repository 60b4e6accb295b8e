//! `aqlgraph env`.

use std::io::Write;

use anyhow::Result;
use aqlgraph::raw::{self, Setting};
use console::Alignment;

use crate::text::Table;

/// The variables that are no part of a device's `Config`, with their defaults and meanings.
#[rustfmt::skip]
const OTHERS: &[(&str, Option<usize>, &str)] = &[
    ("HIP_VISIBLE_DEVICES", None, "The GPUs that a process may use, by number or UUID, in its order."),
    ("CUDA_VISIBLE_DEVICES", None, "The same, if HIP_VISIBLE_DEVICES is unset."),
    ("ROCM_PATH", None, "Where ROCr and ROCm's device libraries are looked for first."),
    ("AQLGRAPH_DEVICE", None, "HIP programs run on cpu or amd. Unset: on a GPU if there is one."),
    ("AQLGRAPH_CPU_DEVICES", Some(1), "How many CPU devices HIP programs see. They share the workers."),
    ("AQLGRAPH_CHECK", Some(0), "HIP programs are refused work that uses freed or foreign memory."),
    ("HIP_LAUNCH_BLOCKING", Some(0), "HIP programs wait for each kernel that they launch on a stream."),
    ("AQLGRAPH_CLANG", None, "The clang that aqlgraph-hipcc uses."),
    ("XDG_CACHE_HOME", None, "Where aqlgraph-hipcc keeps the kernels' support code. Unset: ~/.cache."),
    ("HIP_DEVICE_LIB_PATH", None, "Where aqlgraph-hipcc takes ROCm's device libraries from."),
    ("ROCM_TARGET_LST", None, "A file of targets, which `aqlgraph devices --targets` prints."),
    ("HSA_OVERRIDE_GFX_VERSION", None, "The version that GPUs are taken to have, such as 10.3.0."),
];

fn other(&(name, default, meaning): &(&'static str, Option<usize>, &'static str)) -> Setting {
    let given = std::env::var_os(name).filter(|text| !text.is_empty());
    let value = given.map(|text| text.to_string_lossy().into_owned());
    Setting { name, value: value.or(default.map(|number| number.to_string())), default, meaning }
}

pub fn run(out: &mut impl Write) -> Result<()> {
    let (settings, verdict) = raw::settings();
    let or_unset = |value: Option<String>| value.unwrap_or_else(|| "unset".to_owned());
    let rows = settings.into_iter().chain(OTHERS.iter().map(other)).map(|setting| {
        let default = setting.default.map(|number| number.to_string());
        vec![
            setting.name.into(),
            or_unset(setting.value),
            or_unset(default),
            setting.meaning.into(),
        ]
    });
    let columns = ["variable", "value", "default", "meaning"].map(|name| (name, Alignment::Left));
    Table { columns: columns.into(), rows: rows.collect() }.print(out, "")?;
    out.flush()?;
    Ok(verdict?)
}
