//! Records as CSV, with the columns of rocprofv3's kernel trace and two of our own.

use std::io::{self, Write};

use crate::command_buffer::Resources;

const COLUMNS: [&str; 24] = [
    "Kind",
    "Agent_Id",
    "Queue_Id",
    "Stream_Id",
    "Thread_Id",
    "Dispatch_Id",
    "Kernel_Id",
    "Kernel_Name",
    "Correlation_Id",
    "Start_Timestamp",
    "End_Timestamp",
    "LDS_Block_Size",
    "Scratch_Size",
    "VGPR_Count",
    "Accum_VGPR_Count",
    "SGPR_Count",
    "Workgroup_Size_X",
    "Workgroup_Size_Y",
    "Workgroup_Size_Z",
    "Grid_Size_X",
    "Grid_Size_Y",
    "Grid_Size_Z",
    "Label",
    "Graph_Name",
];

/// What the columns need of a record. The command fills it from a trace file.
#[derive(Debug)]
#[expect(missing_docs)]
pub struct CsvRow<'a> {
    pub is_host: bool,
    pub device: u64,
    pub queue: u64,
    pub stream: u64,
    pub worker: u64,
    pub kernel: u64,
    pub name: &'a str,
    pub label: &'a str,
    pub graph: Option<&'a str>,
    pub resources: Resources,
    pub dynamic_shared_bytes: u32,
    pub launch: u64,
    pub start: u64,
    pub end: u64,
    pub workgroup: [u32; 3],
    pub grid: [u32; 3],
}

/// Writes rows under a header.
#[derive(Debug)]
pub struct CsvWriter<W: Write> {
    csv: csv::Writer<W>,
    rows: u64,
}

impl<W: Write> CsvWriter<W> {
    /// Writes the header.
    pub fn new(out: W) -> io::Result<Self> {
        let mut csv = csv::Writer::from_writer(out);
        csv.write_record(COLUMNS).map_err(io_error)?;
        Ok(Self { csv, rows: 0 })
    }

    /// Writes a row, and numbers its dispatch.
    pub fn write(&mut self, row: &CsvRow) -> io::Result<()> {
        self.rows += 1;
        // rocprofv3 too lists a graph's copies and fills as the kernels that do them.
        let kind = if row.is_host { "HOST_FUNCTION" } else { "KERNEL_DISPATCH" };
        let ids = (row.device, row.queue, row.stream, row.worker, self.rows, row.kernel);
        let times = (row.launch, row.start, row.end);
        let Resources { shared_bytes, private_bytes, registers, .. } = row.resources;
        let segments = (shared_bytes.saturating_add(row.dynamic_shared_bytes), private_bytes);
        let sizes = (segments, registers, row.workgroup, row.grid);
        let names = (as_text(row.label), as_text(row.graph.unwrap_or_default()));
        self.csv.serialize((kind, ids, as_text(row.name), times, sizes, names)).map_err(io_error)
    }

    /// Flushes the rows.
    pub fn finish(mut self) -> io::Result<()> {
        self.csv.flush()
    }
}

/// Guards a name that a spreadsheet would take for a formula.
fn as_text(name: &str) -> String {
    let guard = if name.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    [guard, name].concat()
}

/// Keeps the kind of a failed write, which `csv`'s own conversion hides.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
