//! The order of a chain's workgroups. Pure computation.
//!
//! Each stage has a *lag*. Workgroup g of a stage conflicts with workgroup h of an earlier one only
//! if they are at most the difference of the two lags apart. So a sweep may run g at time g + lag.
//!
//! For threads to work apart, the workgroups are cut into *bands* of at least twice the last lag.
//! A thread sweeps some neighbouring bands, but each stage stays its lag away from both their ends.
//! What that leaves around a boundary is a *seam*, which needs only the sweeps on its two sides.
//!
//! ```text
//! stage 2   a a a a s s s s b b b b
//! stage 1   a a a a a s s b b b b b
//! stage 0   a a a a a a b b b b b b
//! ```

use std::ops::Range;

use crate::grid::{Cut, Operand};

/// The most dispatches in a chain.
pub(super) const MAX_STAGES: usize = 32;
/// The most bands, where they have seams.
pub(super) const MAX_BANDS: usize = 1024;
/// The most different operands that a chain's dispatches have.
const MAX_OPERANDS: usize = 32;

/// A stage goes on for about this much data before the next one does: half of a first-level cache.
const STEP_BYTES: usize = 16 << 10;
/// A chain ends before the data between its first and last stage would outgrow a last-level cache.
const MOST_BYTES_IN_FLIGHT: usize = 8 << 20;

#[derive(Clone, Copy, Default)]
pub(super) struct Schedule {
    pub stages: usize,
    pub groups: u32,
    pub bands: u32,
    /// The most bytes that one workgroup has to itself.
    pub group_bytes: usize,
    lags: [u32; MAX_STAGES],
    /// Workgroups that a stage runs at a time.
    step: u32,
}

impl Operand {
    fn end(&self) -> usize {
        self.address + self.len * self.element_bytes
    }

    /// If workgroups' parts follow each other in memory: the bytes of each, and of its halo.
    fn stride_and_halo(&self) -> Option<[usize; 2]> {
        let elements = match self.cut {
            Cut::Chunks { size, halo } => [size, halo],
            Cut::Tiles { matrix, tile, pitch } if matrix[1] <= tile[1] => [tile[0] * pitch, 0],
            _ => return None,
        };
        Some(elements.map(|count| count * self.element_bytes))
    }

    /// How far apart two workgroups may be whose parts of `self` and `other` overlap, if less than any.
    fn radius(&self, other: &Self) -> Option<usize> {
        if let (Some([stride, halo]), Some([other_stride, other_halo])) =
            (self.stride_and_halo(), other.stride_and_halo())
        {
            let reach = halo
                .saturating_add(other_halo)
                .saturating_add(self.address.abs_diff(other.address));
            return (stride == other_stride).then(|| reach.div_ceil(stride));
        }
        let tiling = |it: &Self| (it.address, it.element_bytes, it.cut);
        (matches!(self.cut, Cut::Tiles { .. }) && tiling(self) == tiling(other)).then_some(0)
    }
}

/// Makes a [`Schedule`], stage by stage.
pub(super) struct Planner {
    schedule: Schedule,
    workers: usize,
    /// Each operand so far, with the lag of the last stage that has it.
    known: [(Operand, u32); MAX_OPERANDS],
    known_count: usize,
}

impl Planner {
    /// For dispatches of `groups` workgroups, which are at least two.
    pub fn new(groups: u32, workers: usize) -> Self {
        let schedule = Schedule { groups, ..Schedule::default() };
        Self { schedule, workers, known: Default::default(), known_count: 0 }
    }

    /// Adds a stage with these operands, if it can follow the others. If not, it takes no more.
    pub fn push(&mut self, operands: &[Operand]) -> Option<()> {
        let Schedule { stages, groups, .. } = self.schedule;
        let mut lag = self.schedule.last_lag() as usize;
        for new in operands {
            for (old, old_lag) in &self.known[..self.known_count] {
                let overlap = old.address.max(new.address) < old.end().min(new.end());
                if overlap && (old.writes || new.writes) {
                    lag = lag.max(old.radius(new)?.saturating_add(*old_lag as usize));
                }
            }
        }
        let cut = operands.iter().filter(|operand| operand.cut != Cut::None);
        let bytes = cut.map(|operand| (operand.end() - operand.address) / groups as usize).sum();
        let group_bytes = self.schedule.group_bytes.max(bytes);
        // Two bands for each worker, or one would often be left waiting.
        let has_bands = lag <= groups as usize / (4 * self.workers);
        if stages == MAX_STAGES || !has_bands || lag * group_bytes > MOST_BYTES_IN_FLIGHT {
            return None;
        }
        for new in operands {
            let known = self.known[..self.known_count].iter().position(|(old, _)| old == new);
            *self.known.get_mut(known.unwrap_or(self.known_count))? = (*new, lag as u32);
            self.known_count += usize::from(known.is_none());
        }
        self.schedule.lags[stages] = lag as u32;
        self.schedule.stages += 1;
        self.schedule.group_bytes = group_bytes;
        Some(())
    }

    pub fn finish(self) -> Schedule {
        let Self { mut schedule, workers, .. } = self;
        let (groups, lag) = (schedule.groups as usize, schedule.last_lag() as usize);
        let step = (STEP_BYTES / schedule.group_bytes.max(1)).min(groups / (2 * workers)).max(1);
        let bands = groups / step.max(2 * lag);
        // Bands with seams are few and long, so each worker should get as many.
        let bands = if lag == 0 { bands } else { bands.min(MAX_BANDS) / workers * workers };
        (schedule.step, schedule.bands) = (step as u32, bands as u32);
        schedule
    }
}

impl Schedule {
    fn last_lag(&self) -> u32 {
        self.lags[self.stages.saturating_sub(1)]
    }

    /// The first workgroup of `band`.
    fn boundary(&self, band: u32) -> i64 {
        (u64::from(band) * u64::from(self.groups) / u64::from(self.bands)) as i64
    }

    /// Whether there is a seam before `band`.
    pub fn has_seam(&self, band: u32) -> bool {
        self.last_lag() > 0 && 0 < band && band < self.bands
    }

    /// Calls `run` with stages and their workgroups: all of `bands` but the seams at their ends.
    pub fn sweep(&self, bands: Range<u32>, run: impl FnMut(usize, Range<u32>)) {
        let [start, end] = [bands.start, bands.end].map(|band| self.boundary(band));
        let [left, right] = [bands.start, bands.end].map(|band| i64::from(self.has_seam(band)));
        self.skewed(|lag| start + left * lag..end - right * lag, run);
    }

    /// Like `sweep`, for the seam before `band`.
    pub fn close_seam(&self, band: u32, run: impl FnMut(usize, Range<u32>)) {
        let middle = self.boundary(band);
        self.skewed(|lag| middle - lag..middle + lag, run);
    }

    /// `groups_at` gives a stage's workgroups by its lag.
    fn skewed(
        &self,
        groups_at: impl Fn(i64) -> Range<i64>,
        mut run: impl FnMut(usize, Range<u32>),
    ) {
        let (step, last_lag) = (i64::from(self.step), i64::from(self.last_lag()));
        for time in (groups_at(0).start..groups_at(last_lag).end + last_lag).step_by(step as usize)
        {
            for (stage, &lag) in self.lags[..self.stages].iter().enumerate() {
                let (all, first) = (groups_at(lag.into()), time - i64::from(lag));
                let (start, end) = (all.start.max(first), all.end.min(first + step));
                if start < end {
                    run(stage, start as u32..end as u32);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bytes that workgroup `group` may touch.
    fn part(operand: &Operand, group: usize) -> Range<usize> {
        let Cut::Chunks { size, halo } = operand.cut else { return operand.address..operand.end() };
        let (start, end) = ((group * size).saturating_sub(halo), (group + 1) * size + halo);
        let byte =
            |element: usize| operand.address + element.min(operand.len) * operand.element_bytes;
        byte(start)..byte(end)
    }

    fn random_operand(rng: &mut fastrand::Rng, groups: usize, element_bytes: usize) -> Operand {
        let (writes, size) = (rng.bool(), if rng.u8(..20) == 0 { 3 } else { 4 });
        let halo = if writes { 0 } else { rng.usize(..7) };
        let cut = if rng.u8(..20) == 0 { Cut::None } else { Cut::Chunks { size, halo } };
        let address = (rng.usize(..3) * 1000 + rng.usize(..2) * rng.usize(..6)) * element_bytes;
        Operand { address, len: groups * size - rng.usize(..size), element_bytes, writes, cut }
    }

    #[test]
    fn every_workgroup_runs_once_and_after_all_that_it_conflicts_with() {
        let mut with_seams = 0;
        for seed in 0..150 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let (groups, element_bytes) = (rng.usize(2..90), 1 << rng.usize(8..13));
            let (mut planner, mut stages) = (Planner::new(groups as u32, rng.usize(1..3)), vec![]);
            while stages.len() < 6 {
                let operands = [(); 2].map(|()| random_operand(rng, groups, element_bytes));
                let Some(()) = planner.push(&operands) else { break };
                stages.push(operands);
            }
            let schedule = planner.finish();
            let inner = (1..schedule.bands).filter(|_| rng.bool());
            let cuts = Vec::from_iter([0].into_iter().chain(inner).chain([schedule.bands]));

            // Each workgroup's piece, and its time. Sweeps are even pieces, and seams odd.
            let (mut ran, mut time) = (vec![vec![None; groups]; stages.len()], 0);
            let mut note = |piece: usize, stage: usize, groups: Range<u32>| {
                time += 1;
                groups
                    .for_each(|g| assert!(ran[stage][g as usize].replace((piece, time)).is_none()));
            };
            for (nth, ends) in cuts.windows(2).enumerate() {
                schedule.sweep(ends[0]..ends[1], |stage, groups| note(2 * nth, stage, groups));
                if schedule.has_seam(ends[0]) {
                    schedule.close_seam(ends[0], |stage, groups| note(2 * nth - 1, stage, groups));
                    with_seams += 1;
                }
            }
            let all = || (0..stages.len()).flat_map(|stage| (0..groups).map(move |g| (stage, g)));
            for (stage, group) in all() {
                let (piece, time) = ran[stage][group].expect("it ran");
                for (earlier, other) in all().take(stage * groups) {
                    let conflict = |a: &Operand, b: &Operand| {
                        let (x, y) = (part(a, group), part(b, other));
                        (a.writes || b.writes) && x.start.max(y.start) < x.end.min(y.end)
                    };
                    if stages[stage].iter().any(|a| stages[earlier].iter().any(|b| conflict(a, b)))
                    {
                        let (other_piece, other_time) = ran[earlier][other].expect("it ran");
                        let is_beside_seam = piece % 2 == 1 && piece.abs_diff(other_piece) == 1;
                        let is_before = piece == other_piece && other_time < time;
                        assert!(is_before || is_beside_seam, "seed {seed}");
                    }
                }
            }
        }
        assert!(with_seams > 100, "{with_seams}");
    }
}
