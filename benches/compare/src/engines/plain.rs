//! A loop of indirect calls on one thread, from which the limit is worked out.

use std::hint::black_box;
use std::sync::Arc;

use super::{Engine, Turn};
use crate::work::{Body, Work};

type Call = (fn(&Work, u32), u32);

pub struct Loop {
    work: Arc<Work>,
    calls: Vec<Call>,
}

impl Loop {
    pub fn new(work: &Arc<Work>) -> Self {
        let body = if work.body == Body::Trivial { Work::store } else { Work::compute };
        let calls = (0..work.dag.nodes).map(|node| (black_box(body), node)).collect();
        Self { work: work.clone(), calls }
    }
}

impl Engine for Loop {
    fn enter(&mut self, turn: Turn) {
        let (work, calls) = (&*self.work, &self.calls[..]);
        turn(&mut || calls.iter().for_each(|&(body, node)| body(work, node)));
    }
}
