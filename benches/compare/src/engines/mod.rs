//! The engines under test, behind one interface.

pub mod cpp;
pub mod ours;
pub mod plain;
pub mod rayon;

use std::sync::Arc;

use anyhow::Result;
use aqlgraph::Device;

use crate::machine::Threads;
use crate::work::Work;

pub const OURS: &str = "aqlgraph";
pub const TASKFLOW: &str = "Taskflow";
pub const ONETBB: &str = "oneTBB";
pub const RAYON: &str = "rayon";
pub const PLAIN: &str = "plain loop";

/// Receives a function that runs the engine's graph once, to completion.
pub type Turn<'a> = &'a mut (dyn FnMut(&mut dyn FnMut()) + Send);

pub trait Engine {
    /// Runs `turn` on the thread from which this engine launches most cheaply.
    fn enter(&mut self, turn: Turn);
}

/// One engine with one choice of settings.
pub struct Contender<E: ?Sized> {
    pub name: &'static str,
    pub settings: String,
    pub tunes_itself: bool,
    pub engine: Box<E>,
}

impl<E: ?Sized> Contender<E> {
    pub fn new(name: &'static str, settings: impl ToString, engine: Box<E>) -> Self {
        Self { name, settings: settings.to_string(), tunes_itself: name == OURS, engine }
    }
}

/// aqlgraph with its defaults, a plain loop, and each peer with every setting worth trying.
pub fn all(work: &Arc<Work>) -> Result<Vec<Contender<dyn Engine>>> {
    all_on(&Device::cpu()?, work)
}

pub fn all_on(device: &Device, work: &Arc<Work>) -> Result<Vec<Contender<dyn Engine>>> {
    let mut all = Vec::new();
    let mut add = |name, settings: String, engine: Box<dyn Engine>| {
        all.push(Contender::new(name, settings, engine));
    };
    add(OURS, String::new(), Box::new(ours::Replay::of_work(device, work)?));
    add(PLAIN, String::new(), Box::new(plain::Loop::new(work)));
    for threads in Threads::choices() {
        let taskflow = cpp::Taskflow::new(threads).with_graph(work);
        add(TASKFLOW, threads.to_string(), Box::new(taskflow));
        add(ONETBB, threads.to_string(), Box::new(cpp::onetbb(threads, false, work)));
        add(ONETBB, format!("{threads}l"), Box::new(cpp::onetbb(threads, true, work)));
        add(RAYON, threads.to_string(), Box::new(rayon::Counters::new(threads, work)?));
    }
    Ok(all)
}
