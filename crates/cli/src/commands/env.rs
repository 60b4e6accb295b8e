//! `aqlgraph env`.

use std::io::Write;

use anyhow::Result;
use console::Alignment;

use crate::text::Table;

pub fn run(out: &mut impl Write) -> Result<()> {
    let (settings, verdict) = aqlgraph::raw::settings();
    let or_unset = |value: Option<String>| value.unwrap_or_else(|| "unset".to_owned());
    let rows = settings.into_iter().map(|setting| {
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
