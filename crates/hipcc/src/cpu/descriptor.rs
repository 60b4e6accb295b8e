//! Writes the one symbol that the shared object exports.
//!
//! The shared object is the entry of an offload bundle whose id starts with `host-`. It exports one
//! symbol, `aqlgraph_module`. Later releases read every earlier version of it, and a release
//! refuses a version that it does not know.
//!
//! ```c
//! struct module {
//!     uint32_t version;  // 2. Every version starts with its number.
//!     uint32_t kernel_count, variable_count, reserved;
//!     const struct kernel *kernels;
//!     const struct variable *variables;
//!     const char *cpu_features;  // What the code needs, between spaces: "avx2 fma"
//! };
//!
//! struct kernel {
//!     const char *name;  // As mangled
//!     // Returns null, or why the kernel failed. That text lasts until the thread's next call.
//!     const char *(*entry)(const struct batch *);
//!     const struct param *params;
//!     uint32_t param_count;
//!     uint32_t shared_bytes;   // Static shared memory
//!     uint32_t private_bytes;  // A thread's variables that live in memory
//!     uint32_t max_items;      // From __launch_bounds__, or 1,024
//!     uint32_t schedule;       // For information: 0 calls, 1 loops, 2 fibers, 3 waves
//!     uint32_t flags;          // 1: it may wait, and takes a waiting_batch
//! };
//!
//! struct param {
//!     uint32_t offset, size, is_pointer;  // The offsets are those of a GPU.
//! };
//!
//! struct variable {
//!     const char *name;
//!     void *address;
//!     uint64_t size;
//! };
//!
//! struct batch {
//!     const void *packet;     // The AQL kernel dispatch packet
//!     const void *arguments;  // At a multiple of 16
//!     uint32_t first, end;    // The blocks to run, numbered along x, then y, then z
//!     // The end of a guarded stack of the calling thread, good until its next call; or null.
//!     void *(*stack)(size_t bytes);
//! };
//!
//! struct waiting_batch {
//!     struct batch batch;
//!     // Says that the block is polling, or waits at the grid's barrier. Returns null, or why it must fail.
//!     const char *(*wait)(void *waiter, bool is_for_grid);
//!     void *waiter;
//!     bool is_cooperative;
//! };
//! ```
//!
//! Version 1 has no flags. Its kernels with fibers start in order, and call no stand-ins.
//!
//! No table is null, even if it is empty. A `__managed__` variable `x` is two, as on a GPU:
//! `x.managed` is its storage, and kernels reach that through the pointer in `x`.

use std::fmt::Write;

use anyhow::Result;

use super::choice::Schedule;
use super::exports::Exports;
use super::ir::lexer::{bare, unescaped};
use super::ir::{Instruction, Module, ir};
use super::retarget::host_symbol;
use super::schedule::Entry;

const VERSION: u32 = 2;

/// The primitives of `runtime/progress.c`.
const WAITS: [&str; 3] = ["@aql_polled", "@aql_wait", "@aql_is_cooperative"];

const MODULE: &str = "{ i32, i32, i32, i32, ptr, ptr, ptr }";
const KERNEL: &str = "{ ptr, ptr, ptr, i32, i32, i32, i32, i32, i32 }";
const PARAM: &str = "{ i32, i32, i32 }";
const VARIABLE: &str = "{ ptr, ptr, i64 }";

/// Constants that the descriptor points at.
#[derive(Default)]
struct Constants {
    text: String,
    count: usize,
}

impl Constants {
    /// Returns an operand that points at it.
    fn add(&mut self, constant: &str) -> String {
        self.count += 1;
        self.text += &format!("@aql.described.{} = private constant {constant}\n", self.count);
        format!("ptr @aql.described.{}", self.count)
    }

    fn name(&mut self, symbol: &str) -> String {
        self.add(&format!("[{} x i8] c\"{}\\00\"", unescaped(bare(symbol)).len() + 1, bare(symbol)))
    }

    fn table(&mut self, ty: &str, rows: impl IntoIterator<Item = String>) -> String {
        let rows: Vec<_> = rows.into_iter().map(|fields| format!("{ty} {{ {fields} }}")).collect();
        let value = if rows.is_empty() {
            "zeroinitializer".into()
        } else {
            format!("[{}]", rows.join(", "))
        };
        self.add(&format!("[{} x {ty}] {value}", rows.len()))
    }
}

/// Whether a workgroup may wait for another, or for another stream or the host.
fn may_wait(module: &Module, entry: &Entry) -> bool {
    let reach = module.reachable([entry.symbol.as_str()]);
    let mut code = (reach.iter().filter_map(|&symbol| module.functions.get(symbol)))
        .flat_map(|function| function.body.instructions());
    let is_indirect = |it: &Instruction| it.callee().is_some_and(|it| it.starts_with('%'));
    matches!(entry.schedule, Schedule::Fibers(_))
        || WAITS.iter().any(|wait| reach.contains(wait))
        || WAITS.iter().any(|wait| module.has(wait)) && code.any(is_indirect)
}

pub fn add(module: &mut Module, exports: &Exports, entries: &[Entry]) -> Result<()> {
    let mut constants = Constants::default();
    let mut kernels = Vec::new();
    for (kernel, entry) in exports.kernels.iter().zip(entries) {
        let params = kernel.params.iter().map(|param| {
            let is_pointer = param.by_value.as_deref() == Some("ptr");
            format!(
                "i32 {}, i32 {}, i32 {}",
                param.offset,
                param.layout.size,
                u32::from(is_pointer)
            )
        });
        let (name, params) = (constants.name(&kernel.symbol), constants.table(PARAM, params));
        let may_wait = may_wait(module, entry);
        if may_wait {
            let entry = module.functions.get_mut(&entry.symbol).expect("an entry is a function");
            entry.body.blocks[0].insert_after_phis([ir!("call void @aql_note_batch(ptr %batch)")]);
        }
        let numbers = [
            kernel.params.len() as u64,
            entry.shared_bytes,
            entry.private_bytes.min(u32::MAX.into()),
            kernel.max_items,
            match entry.schedule {
                Schedule::Calls => 0,
                Schedule::Loops => 1,
                Schedule::Fibers(_) => 2,
                Schedule::Waves(_) => 3,
            },
            may_wait.into(),
        ];
        let numbers = numbers.map(|number| format!("i32 {number}")).join(", ");
        kernels.push(format!("{name}, ptr {}, {params}, {numbers}", entry.symbol));
    }
    let variables = exports.variables.iter().map(|variable| {
        let (name, address) = (constants.name(&variable.symbol), host_symbol(&variable.symbol));
        format!("{name}, ptr {address}, i64 {}", variable.size)
    });
    let variables: Vec<_> = variables.collect();
    let counts = format!("i32 {}, i32 {}", kernels.len(), variables.len());
    let (kernels, variables) =
        (constants.table(KERNEL, kernels), constants.table(VARIABLE, variables));
    writeln!(
        constants.text,
        "@aqlgraph_module = constant {MODULE} \
         {{ i32 {VERSION}, {counts}, i32 0, {kernels}, {variables}, ptr @aql_cpu_features }}"
    )?;
    module.add(&constants.text)
}
