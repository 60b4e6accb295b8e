//! A trace's records as rocprofv3's kernel trace.

use std::io::{self, Write};

use aqlgraph::raw::{CsvRow, CsvWriter};

use crate::trace::Trace;

pub fn write(out: impl Write, trace: &Trace) -> io::Result<()> {
    let mut csv = CsvWriter::new(out)?;
    for record in &trace.records {
        let launch = &trace.launches[record.launch as usize];
        let graph = launch.graph.map(|graph| &trace.graphs[graph as usize]);
        csv.write(&CsvRow {
            is_host: record.is_host,
            device: launch.device,
            queue: record.queue,
            stream: launch.stream,
            worker: record.worker,
            kernel: record.kernel,
            name: trace.text(record.name),
            label: trace.text(record.label),
            graph: graph.and_then(|graph| graph.name.as_deref()),
            resources: trace.resources(record),
            dynamic_shared_bytes: record.dynamic_shared_bytes,
            launch: launch.id,
            start: record.start,
            end: record.end,
            workgroup: record.workgroup,
            grid: record.grid,
        })?;
    }
    csv.finish()
}
