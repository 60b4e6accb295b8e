//! A trace's records as rocprofv3's kernel trace.

use std::io::{self, Write};

use aqlgraph::raw::{CsvRow, CsvWriter};

use crate::trace::Trace;

pub fn write(out: impl Write, trace: &Trace) -> io::Result<()> {
    let mut csv = CsvWriter::new(out)?;
    for record in &trace.records {
        let launch = &trace.launches[record.launch as usize];
        csv.write(&CsvRow {
            is_host: record.is_host,
            device: launch.device,
            queue: record.queue,
            stream: launch.stream,
            worker: record.worker,
            kernel: record.kernel,
            name: trace.text(record.name),
            launch: launch.id,
            start: record.start,
            end: record.end,
            workgroup: record.workgroup,
            grid: record.grid,
        })?;
    }
    csv.finish()
}
