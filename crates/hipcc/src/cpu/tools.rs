//! The commands that a source's device code goes through.

use std::ffi::OsString;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Job;
use super::ir::lexer::bare;
use super::ir::{Function, Module};
use super::link::Support;
use crate::cache;
use crate::flags::ALLOW_UNSET_ARGUMENTS;
use crate::toolchain::major_version;

macro_rules! runtime_files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../runtime/", $name)))),*] };
}

const RUNTIME: &[(&str, &str)] = &runtime_files![
    "runtime.c",
    "runtime.h",
    "device.c",
    "dispatch.c",
    "elementary.c",
    "fibers.c",
    "integers.c",
    "math.c",
    "print.c",
    "progress.c",
    "wave_loop.c",
    "waves.c"
];

/// Inlines, and puts variables in registers. None of these passes rotates loops, rewrites
/// arithmetic or infers attributes, which the later analyses rely on. Nor does any, here or below,
/// move or merge accesses to memory: even a load of what a lane has just stored may see another's.
const INLINING_PASSES: &str = "globaldce,\
    cgscc(inline,function(sroa,instsimplify,simplifycfg,sroa,instsimplify,simplifycfg)),\
    globaldce,function(adce,loop-simplify,instnamer)";

/// Inlines the rest, unrolls short loops, and closes loops' values with phis.
const FLATTENING_PASSES: &str = "always-inline,globaldce,function(sroa,instsimplify,simplifycfg,\
    loop(loop-rotate,loop-unroll-full),sroa,instsimplify,simplifycfg,\
    loop(loop-unroll-full),sroa,instsimplify,simplifycfg,adce,loop-simplify,lcssa,instnamer)";
/// A vector loop gains little from unrolling, and a pragma meant for a GPU would take long to obey.
/// A branch costs a wave a loop over its lanes, so it is worth much arithmetic to be rid of one.
const FLATTENING_FLAGS: [&str; 6] = [
    "-unroll-threshold=300",
    "-pragma-unroll-threshold=500",
    "-unroll-allow-peeling=false",
    "-phi-node-folding-threshold=16",
    "-two-entry-phi-node-folding-threshold=48",
    "-max-speculation-depth=40",
];
/// Threading a jump would copy a block into the two ways before it, so that lanes no longer met
/// there. Making a store unconditional would let a lane overwrite what another has stored.
const LOCKSTEP_FLAGS: [&str; 3] = [
    "-simplifycfg-max-small-block-size=-1",
    "-simplifycfg-hoist-cond-stores=false",
    "-simplifycfg-merge-cond-stores=false",
];

/// Keeps a function that is vector code already out of LLVM's usual passes, which would take four
/// times as long as a few chosen ones, for no gain.
pub const LIGHTLY_OPTIMISED: &str = "optnone";

/// What follows `-m` in the flags that are about the host's processor, and not about a GPU.
const HOST_MACHINE_FLAGS: [&str; 9] =
    ["arch=", "tune=", "sse", "ssse", "avx", "fma", "f16c", "bmi", "prefer-vector-width="];

pub struct Tools<'a> {
    job: &'a Job<'a>,
    level: &'a str,
    machine: Vec<&'a str>,
}

impl<'a> Tools<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        // Flags about arithmetic and debugging have had their effect on the IR.
        let flags = || job.flags.iter().filter_map(|flag| flag.to_str());
        let level = flags().rfind(|flag| flag.starts_with("-O")).filter(|&flag| flag != "-Ofast");
        let chosen = flags().filter(|flag| {
            let feature =
                flag.strip_prefix("-mno-").or(flag.strip_prefix("-m")).unwrap_or_default();
            HOST_MACHINE_FLAGS.iter().any(|start| feature.starts_with(start))
        });
        let machine = default_architecture().into_iter().chain(chosen).collect();
        Self { job, level: level.unwrap_or("-O3"), machine }
    }

    pub fn optimizes(&self) -> bool {
        !matches!(self.level, "-O0" | "-Og")
    }

    fn clang(&self) -> Command {
        let mut command = Command::new(self.job.clang);
        // Atomics of 16 bytes would otherwise need a library.
        command.args(["--driver-mode=gcc", "-w", "-fPIC", "-mcx16"]).args(&self.machine);
        command
    }

    pub fn support(&self, needs_math: bool) -> Result<Support> {
        // Clang's own path may be a wrapper's, and `opt` is installed with the real one.
        let installed = self.job.opt.metadata()?.modified()?;
        let name = (self.job.opt, &self.machine, needs_math);
        // `-march=native` means another thing on each machine that shares a home directory.
        let host = fs::read("/proc/sys/kernel/hostname").ok();
        let version = (installed, RUNTIME, ALLOW_UNSET_ARGUMENTS, host);
        Support::parse(&cache::text(name, version, || self.compile_support(needs_math))?)
    }

    fn compile_support(&self, needs_math: bool) -> Result<String> {
        let directory = self.job.scratch.join("runtime");
        fs::create_dir_all(&directory)?;
        RUNTIME.iter().try_for_each(|(name, text)| fs::write(directory.join(name), text))?;
        let mut command = self.clang();
        command.args(["-std=gnu11", "-O1", "-Xclang", "-disable-llvm-passes", "-fno-math-errno"]);
        command.args(["-fno-strict-aliasing", "-fno-stack-protector", "-U_FORTIFY_SOURCE"]);
        command.args(ALLOW_UNSET_ARGUMENTS);
        command.args(needs_math.then_some("-DNEEDS_MATH")).args(["-emit-llvm", "-S", "-o", "-"]);
        run(command.arg(directory.join(RUNTIME[0].0)))
    }

    pub fn inline(&self, module: &Module) -> Result<Module> {
        // About as eager as the GPU's compiler.
        let threshold = if self.optimizes() { 2500 } else { 0 };
        self.transform(module, INLINING_PASSES, &[&format!("-inline-threshold={threshold}")])
    }

    pub fn flatten(&self, module: &Module) -> Result<Module> {
        self.transform(module, FLATTENING_PASSES, &FLATTENING_FLAGS)
    }

    fn transform(&self, module: &Module, passes: &str, flags: &[&str]) -> Result<Module> {
        let input = self.job.scratch.join("input.ll");
        fs::write(&input, module.to_string())?;
        let mut command = Command::new(self.job.opt);
        command.args(flags).args(LOCKSTEP_FLAGS).args(["-S", "-passes", passes, "-o", "-"]);
        Module::parse(&run(command.arg(input))?)
    }

    fn light_passes(&self) -> Result<String> {
        // Newer versions stop with an error where a second round would find more to do.
        let lax = if major_version(self.job.clang)? >= 18 { "<no-verify-fixpoint>" } else { "" };
        let passes =
            format!("sroa,early-cse,simplifycfg,instcombine{lax},loop-mssa(licm),adce,simplifycfg");
        Ok(format!("forceattrs,function({passes})"))
    }

    pub fn compile(&self, module: &Module) -> Result<()> {
        let [text, bitcode, names] =
            ["host.ll", "host.bc", "names"].map(|it| self.job.scratch.join(it));
        fs::write(&text, module.to_string())?;
        let mut command = self.clang();
        command.arg(self.level).arg(&text);
        // A run's guards are hoisted by unswitching, which `-O2` leaves out.
        command.args(["-mllvm", "-enable-nontrivial-unswitch"]);
        // In a loop marked parallel, this could reorder the accesses of one work-item.
        command.args(["-mllvm", "-enable-interleaved-mem-accesses=false"]);

        let is_marked =
            |function: &Function| function.attributes.iter().any(|it| it == LIGHTLY_OPTIMISED);
        let marked = module.functions.iter().filter(|(_, function)| is_marked(function));
        let flags: String = marked
            .map(|(it, _)| format!("-force-remove-attribute={}:{LIGHTLY_OPTIMISED}\n", bare(it)))
            .collect();
        if !flags.is_empty() {
            run(command.args(["-c", "-emit-llvm", "-o"]).arg(&bitcode))?;
            fs::write(&names, flags)?;
            let mut opt = Command::new(self.job.opt);
            opt.arg(OsString::from_iter(["@".as_ref(), names.as_os_str()]));
            opt.args(["-passes", &self.light_passes()?]);
            run(opt.arg(&bitcode).arg("-o").arg(&bitcode))?;
            command = self.clang();
            command.args([self.level, "-Xclang", "-disable-llvm-passes"]).arg(&bitcode);
        }
        command.args(["-shared", "-nostartfiles", "-Wl,-z,defs,-Bsymbolic", "-lm", "-o"]);
        run(command.arg(self.job.output)).map(drop)
    }
}

/// As for a GPU, code is built for the machine at hand. The loader checks that it can run.
fn default_architecture() -> Option<&'static str> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("f16c")
    {
        return Some("-march=x86-64-v3");
    }
    None
}

fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{program} could not build the device code for the CPU ({}):\n{}",
        output.status,
        complaint.trim_end()
    );
    Ok(String::from_utf8(output.stdout)?)
}
