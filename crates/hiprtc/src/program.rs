//! A source with its headers and name expressions, and what compiling it gave.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use crate::driver::Run;

/// What AMD's compiler gives a program without being asked.
const PRELUDE: &str = "#include <hip/hip_runtime.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_complex.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_math_constants.h>
#define __HIPCC_RTC__ 1
namespace __hip_internal { using namespace std; }
";
/// With a number, in the name of a constant that holds a name expression.
const MENTION: &str = "__aqlgraph_name_";

#[derive(Default)]
pub struct Program {
    pub name: String,
    pub source: Vec<u8>,
    /// Each name is relative.
    pub headers: Vec<(PathBuf, Vec<u8>)>,
    pub expressions: Vec<CString>,
    pub log: String,
    pub compiled: Option<Compiled>,
}

pub struct Compiled {
    pub code: Vec<u8>,
    /// For each name expression.
    pub lowered_names: Vec<Option<CString>>,
}

impl Program {
    /// Leaves `compiled` empty if the source or an option is at fault, and `log` then says how.
    pub fn compile(&mut self, options: &[&CStr]) -> io::Result<()> {
        self.compiled = None;
        let mut run = Run::new()?;
        // Deep enough that no header's name leads out of the temporary directory.
        let ups = |name: &Path| name.components().filter(|it| *it == Component::ParentDir).count();
        let depth = self.headers.iter().map(|(name, _)| ups(name)).max().unwrap_or(0);
        let headers = PathBuf::from("headers/".repeat(depth + 1));
        for (name, text) in &self.headers {
            run.write(headers.join(name), text)?;
        }
        let (source, ir) = (run.write("source", &self.whole_source())?, run.path("ir"));
        let (headers, mut keep_ir) = (run.path(headers), OsString::from("--keep-device-ir="));
        keep_ir.push(&ir);

        let options: Vec<_> = options.iter().map(|option| translated(option)).collect();
        let names_gpu = options.iter().any(|it| it.as_bytes().starts_with(b"--offload-arch"));
        let is_on_cpu =
            std::env::var("AQLGRAPH_DEVICE").is_ok_and(|it| it.eq_ignore_ascii_case("cpu"));
        // The CPU's code is always there, so this suits whichever device the program then uses.
        run.command.args((!names_gpu && !is_on_cpu).then_some("--offload-arch=native"));
        run.command.args(["-std=c++17", "-I"]).arg(headers).arg(keep_ir).args(options);
        run.command.args(["-x", "hip"]).arg(source);
        let (code, log) = run.finish()?;
        self.log = log;
        if let Some(code) = code {
            let ir = fs::read_to_string(ir)?;
            let lowered_names =
                (0..self.expressions.len()).map(|nth| mentioned(&ir, nth)).collect();
            self.compiled = Some(Compiled { code, lowered_names });
        }
        Ok(())
    }

    fn whole_source(&self) -> Vec<u8> {
        let name = self.name.replace('\\', "\\\\").replace('"', "\\\"").replace(['\n', '\r'], " ");
        let mut text = format!("{PRELUDE}#line 1 \"{name}\"\n").into_bytes();
        text.extend(self.source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.source));
        text.extend(b"\n\n#line 1 \"name expressions\"\n");
        for (nth, expression) in self.expressions.iter().enumerate() {
            let head = format!("static constexpr __device__ auto {MENTION}{nth}_");
            let expression = expression.to_string_lossy();
            text.extend(format!("{head} __attribute__((used)) = {expression};\n").bytes());
        }
        text
    }
}

fn translated(option: &CStr) -> OsString {
    let option = option.to_bytes();
    let gpu = option.strip_prefix(b"--gpu-architecture=");
    let option = gpu.map_or(option.to_vec(), |gpu| [b"--offload-arch=", gpu].concat());
    OsStr::from_bytes(&option).to_owned()
}

/// The symbol in the value of the `nth` constant.
fn mentioned(ir: &str, nth: usize) -> Option<CString> {
    let name = format!("{MENTION}{nth}_");
    let mut definitions = ir.lines().filter_map(|line| line.split_once(" = "));
    let (_, symbol) = definitions.find(|(symbol, _)| symbol.contains(&name))?.1.split_once('@')?;
    let symbol = symbol.split([' ', ',', ')']).next()?;
    CString::new(symbol.trim_matches('"')).ok()
}
