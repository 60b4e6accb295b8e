//! An audio graph, launched once for each block of samples. The workers sleep in between.

use std::time::Duration;

use anyhow::Result;
use aqlgraph::{Buffer, Device, Exec, Graph, Lanes, Stream};

use crate::engines::{Contender, OURS};
use crate::race::{Schedule, race};
use crate::table::{Table, figure, micros};
use crate::workload::{Checked, Runner, Workload};

const NOTES: &str = "\
Median µs for 90 stateful tasks, launched every 1.3 ms, by how many filters each task applies to 64
samples. `x best` is the better fixed plan's time over the automatic one's.";

const PERIOD: Duration = Duration::from_micros(1300);
const SAMPLES: usize = 64;
const VOICES: usize = 11;
const STAGES: usize = 8;

pub fn run(quick: bool) -> Result<()> {
    const NAMES: [&str; 3] = [OURS, "one lane", "two lanes"];
    let headings = ["Filters", NAMES[0], NAMES[1], NAMES[2], "x best"];
    let mut table = Table::new("Paced launches", NOTES, 7, &headings)?;
    for filters in [1, 2, 4, 16] {
        let mut contenders = Vec::new();
        for (name, lanes) in
            NAMES.into_iter().zip([Lanes::Auto, Lanes::AtMost(1), Lanes::AtMost(2)])
        {
            let synth = Synth::new(filters, lanes)?;
            contenders.push(Contender::new(name, "", Box::new(Runner(Box::new(synth), None))));
        }
        // Without a run-up, every launch that the tuner sees is a paced one.
        let schedule = Schedule {
            pause: PERIOD,
            run_up: Duration::ZERO,
            fewest_samples: 30,
            ..Schedule::new(quick)
        };
        let [auto, one, two] =
            race(NAMES, contenders, &Checked, schedule)?.map(|timing| timing.median);
        let best = figure(one.min(two) / auto);
        table.row(&[filters.to_string(), micros(auto), micros(one), micros(two), best])?;
    }
    Ok(())
}

/// Adds a tone to the samples, and smooths them. It keeps its phase and its filters' state.
fn stage(voice: usize, filters: usize) -> impl FnMut(&mut [f32]) + Send + 'static {
    let (mut phase, mut states) = (0, vec![0.0; filters]);
    move |samples| {
        phase = (phase + voice + 1) % SAMPLES;
        samples[phase] += 1.0;
        for state in &mut states {
            samples.iter_mut().for_each(|x| (*state += 0.25 * (0.9 * *x - *state), *x = *state).1);
        }
    }
}

fn clear(voices: &mut [f32]) {
    voices.fill(0.5);
}

fn mix(voices: &[f32], out: &mut [f32]) {
    for (at, out) in out.iter_mut().enumerate() {
        *out = voices[at..].iter().step_by(SAMPLES).sum();
    }
}

type Stage = Box<dyn FnMut(&mut [f32]) + Send>;

struct Synth {
    stream: Stream,
    exec: Exec,
    out: Buffer<f32>,
    /// The same stages for a plain loop, and the launches that it is behind.
    reference: Vec<Stage>,
    unchecked: usize,
}

impl Synth {
    fn new(filters: usize, lanes: Lanes) -> Result<Self> {
        let device = Device::cpu()?;
        let (voices, out) = (device.zeros(VOICES * SAMPLES)?, device.zeros(SAMPLES)?);
        let (mut graph, mut reference) = (Graph::new(&device), Vec::<Stage>::new());
        graph.task("clear", clear, (voices.whole(),))?;
        for voice in (0..VOICES * STAGES).map(|nth| nth / STAGES) {
            let own = voices.slice(voice * SAMPLES..(voice + 1) * SAMPLES)?;
            graph.task("stage", stage(voice, filters), (own.whole(),))?;
            reference.push(Box::new(stage(voice, filters)));
        }
        graph.task("mix", mix, (&voices, out.whole()))?;
        let (stream, exec) = (device.stream()?, graph.instantiate_with(lanes)?);
        Ok(Self { stream, exec, out, reference, unchecked: 0 })
    }
}

impl Workload for Synth {
    fn launch(&mut self) {
        self.unchecked += 1;
        self.stream.run(&self.exec).expect("no task fails");
    }

    fn is_right(&mut self) -> Result<bool> {
        let (mut voices, mut out) = ([0.0; VOICES * SAMPLES], [0.0; SAMPLES]);
        for _ in 0..std::mem::take(&mut self.unchecked) {
            clear(&mut voices);
            for (nth, stage) in self.reference.iter_mut().enumerate() {
                stage(&mut voices[nth / STAGES * SAMPLES..][..SAMPLES]);
            }
            mix(&voices, &mut out);
        }
        Ok(self.out.to_vec()? == out)
    }
}
