//! Records as CSV, with the columns of rocprofv3's kernel trace.

use std::io::{self, Write};

const COLUMNS: [&str; 22] = [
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
        // A spreadsheet takes what starts with one of these for a formula.
        let guard = if row.name.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
        let name = [guard, row.name].concat();
        let gpu_resources = [0; 5];
        let ids = (row.device, row.queue, row.stream, row.worker, self.rows, row.kernel);
        let times = (row.start, row.end);
        self.csv
            .serialize((kind, ids, name, row.launch, times, gpu_resources, row.workgroup, row.grid))
            .map_err(io_error)
    }

    /// Flushes the rows.
    pub fn finish(mut self) -> io::Result<()> {
        self.csv.flush()
    }
}

/// Keeps the kind of a failed write, which `csv`'s own conversion hides.
fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
