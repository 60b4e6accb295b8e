//! Runs `graph_bench`, one binary, on either HIP library over the simulated driver.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::shape::Shape;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A library, with its `DEBUG_HIP_FORCE_GRAPH_QUEUES`.
#[derive(Clone, Copy, Debug)]
pub enum Hip {
    Amd(u32),
    Ours(Option<u32>),
}

/// The `key=value` pairs that it prints for one shape.
pub struct Figures(HashMap<String, String>);

impl Figures {
    pub fn text(&self, key: &str) -> Result<&str> {
        self.0.get(key).map(String::as_str).with_context(|| format!("graph_bench gave no {key}"))
    }

    pub fn number(&self, key: &str) -> Result<f64> {
        Ok(self.text(key)?.parse()?)
    }
}

/// What one launch puts in the rings.
#[derive(Clone, Copy)]
pub struct Packets {
    pub all: usize,
    /// With those of the wait for it.
    pub barriers: usize,
    /// The time that it would take if each kernel took 1, and barriers nothing.
    pub length: usize,
}

impl Packets {
    /// `log` has the launch's lines in the order that they ran, a mark, and those of the wait.
    fn of(log: &str) -> Self {
        let lines = || log.lines().skip(1).take_while(|&line| line != "# end");
        // When each queue is free, and when each signal last dropped.
        let mut times = HashMap::<&str, usize>::new();
        for line in lines().filter(|line| !line.starts_with('#')) {
            let field =
                |name| line.split(' ').find_map(|word| word.strip_prefix(name)).unwrap_or("0");
            let queue = line.split(' ').next().unwrap_or_default();
            let awaited = field("deps=").split(',').filter(|&signal| signal != "0").chain([queue]);
            let start = awaited.filter_map(|name| times.get(name).copied()).max().unwrap_or(0);
            let end = start + usize::from(field("type=") == "dispatch");
            for name in [queue, field("signal=")] {
                times.entry(name).and_modify(|time| *time = end.max(*time)).or_insert(end);
            }
        }
        Self {
            all: lines().take_while(|line| !line.starts_with('#')).count(),
            barriers: lines().filter(|line| line.contains(" type=barrier")).count(),
            length: times.into_values().max().unwrap_or(0),
        }
    }
}

pub struct GraphBench {
    rocm: PathBuf,
    built: PathBuf,
    our_library: PathBuf,
}

impl GraphBench {
    /// `None`, after saying why, if ROCm cannot be installed.
    pub fn prepare() -> Result<Option<Self>> {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/prepare-amd");
        let rocm = output_of(&mut Command::new(script))?;
        let target = std::fs::canonicalize(REPOSITORY)?.join("target");
        Ok((!rocm.is_empty()).then(|| Self {
            rocm: rocm.trim_end().into(),
            built: target.join("simulated-driver"),
            our_library: target.join("compare/prefix/lib/aqlgraph"),
        }))
    }

    /// That of ROCr, which both libraries run on, and of AMD's HIP.
    pub fn rocm_version(&self) -> Result<String> {
        let version = std::fs::read_to_string(self.rocm.join("version"))?;
        Ok(version.split(['+', '-']).next().unwrap_or_default().trim().into())
    }

    fn command(&self, hip: Hip, mode: &str, shapes: &[String]) -> Result<Command> {
        let (libraries, queues) = match hip {
            Hip::Amd(queues) => (vec![self.rocm.join("lib")], Some(queues)),
            Hip::Ours(queues) => (vec![self.our_library.clone(), self.rocm.join("rocr")], queues),
        };
        let mut command = Command::new(self.rocm.join("run"));
        command.arg(self.built.join("graph_bench"));
        command.arg(self.built.join("kernels-gfx90a.hsaco")).arg(mode).args(shapes).env_clear();
        command.env("LD_PRELOAD", self.built.join("libmock_kfd.so")).env("AQLGRAPH_DEVICE", "amd");
        command.env("LD_LIBRARY_PATH", std::env::join_paths(libraries)?);
        command.envs(queues.map(|queues| ("DEBUG_HIP_FORCE_GRAPH_QUEUES", queues.to_string())));
        Ok(command)
    }

    /// One set of figures for each of `shapes`.
    pub fn run(&self, hip: Hip, mode: &str, shapes: &[String]) -> Result<Vec<Figures>> {
        figures(&mut self.command(hip, mode, shapes)?, shapes.len())
    }

    /// Fails unless every kernel runs once a launch, after its predecessors, whatever time each takes.
    pub fn check(&self, hip: Hip, shapes: &[String]) -> Result<()> {
        let mut command = self.command(hip, "check", shapes)?;
        command.env("MOCK_KFD_HOOK", self.built.join("libhook.so"));
        command.env("MOCK_KFD_KERNEL_NS", "2000").env("MOCK_KFD_SEED", "1");
        for (shape, figures) in shapes.iter().zip(figures(&mut command, shapes.len())?) {
            let kernels = figures.text("kernels")?;
            let is_whole = kernels.split_once('/').is_some_and(|(ran, due)| ran == due);
            ensure!(is_whole, "{hip:?} ran {kernels} kernels of {shape}");
            for fault in ["before_dependency", "overlapping_launches", "early_syncs"] {
                ensure!(figures.number(fault)? == 0.0, "{hip:?} has {fault} in {shape}");
            }
        }
        Ok(())
    }

    /// By the packet log, with the device paused so that no wait can be left out.
    pub fn count(&self, hip: Hip, shapes: &[String]) -> Result<Vec<Packets>> {
        let log = self.built.join("compare.log");
        output_of(self.command(hip, "count", shapes)?.env("MOCK_KFD_LOG", &log))?;
        let text = std::fs::read_to_string(&log)?;
        std::fs::remove_file(log)?;
        let launches: Vec<_> = text.split("# paused ").skip(1).map(Packets::of).collect();
        ensure!(launches.len() == shapes.len(), "the log has {} launches", launches.len());
        Ok(launches)
    }
}

/// A shape as `graph_bench` spells it.
pub fn spelling(shape: Shape) -> &'static str {
    match shape {
        Shape::Single => "chain:1",
        Shape::Chain10 => "chain:10",
        Shape::Chain100 => "chain:100",
        Shape::Chain1000 => "chain:1000",
        Shape::Fan => "fan:64",
        Shape::Diamonds => "diamonds:100",
        Shape::Wavefront => "wavefront:32",
        Shape::Layered => "layered:20",
        Shape::Dense => "dense:16",
    }
}

fn figures(command: &mut Command, count: usize) -> Result<Vec<Figures>> {
    let output = output_of(command)?;
    ensure!(output.lines().count() == count, "graph_bench printed:\n{output}");
    let of_line = |line: &str| {
        let pairs = line.split(' ').filter_map(|word| word.split_once('='));
        Figures(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    };
    Ok(output.lines().map(of_line).collect())
}

pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{command:?}: {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}
