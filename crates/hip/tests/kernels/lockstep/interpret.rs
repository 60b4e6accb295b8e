//! Runs a block as a GPU runs a wave: each statement for all active threads before the next.

use std::collections::HashMap;

use super::syntax::{Cell, Exchange, Expr, Kernel, Leave, Statement};

const CELLS: u32 = 1024;
const MOST_ITEMS: usize = 192;
const WAVE: usize = 64;

struct Thread {
    names: HashMap<&'static str, u32>,
    own: [u32; 4],
}

struct Block {
    threads: Vec<Thread>,
    /// The global cells, and the shared ones.
    cells: [Vec<u32>; 2],
    all: Vec<u32>,
    /// The threads that have left the innermost loop, and its pass.
    broken: Vec<usize>,
    continued: Vec<usize>,
}

/// The block's results, and then its global cells.
pub fn run(kernel: &Kernel, [width, height]: [u32; 2], block: u32, a: u32) -> Vec<u32> {
    let items = width * height;
    let thread = |t: u32| {
        let (x, y) = (t % width, t / width);
        let ids = [("X", x), ("Y", y), ("T", t), ("I", block * items + t), ("__lane_id()", t % 64)];
        let rest = [
            ("blockDim.x", width),
            ("blockIdx.x", block),
            ("a", a),
            ("v0", input(x)),
            ("v1", x),
            ("v2", a),
        ];
        Thread { names: ids.into_iter().chain(rest).collect(), own: [1, 2, 3, 4] }
    };
    let (threads, cells) =
        ((0..items).map(thread).collect(), [(); 2].map(|()| (0..CELLS).collect()));
    let mut block = Block {
        threads,
        cells,
        all: vec![0; MOST_ITEMS],
        broken: Vec::new(),
        continued: Vec::new(),
    };
    block.run(&kernel.body, (0..items as usize).collect());
    let mut results = vec![0; 4 * MOST_ITEMS];
    for Thread { names, own } in &block.threads {
        let at = names[if kernel.ignores_y { "X" } else { "T" }] as usize;
        let last = own[names["v1"] as usize % 4];
        results[4 * at..][..4].copy_from_slice(&[names["v0"], names["v1"], names["v2"], last]);
    }
    [results, block.cells[0].clone()].concat()
}

fn input(at: u32) -> u32 {
    assert!(at < 4096);
    at.wrapping_mul(2_654_435_761) >> 7
}

fn element(bits: u32, at: u32) -> u32 {
    input(at * bits / 32) >> (at * bits % 32) & u32::MAX >> (32 - bits)
}

fn apply(left: i64, operator: &str, right: i64) -> u32 {
    (match operator {
        "+" => left + right,
        "-" => left - right,
        "*" => left.wrapping_mul(right),
        "/" => left / right,
        "%" => left % right,
        ">>" => left >> right,
        "&" => left & right,
        "|" => left | right,
        "^" => left ^ right,
        "<" => (left < right).into(),
        ">=" => (left >= right).into(),
        "==" => (left == right).into(),
        "!=" => (left != right).into(),
        "&&" => (left != 0 && right != 0).into(),
        "||" => (left != 0 || right != 0).into(),
        _ => unreachable!("{operator}"),
    }) as u32
}

impl Thread {
    fn value(&self, expr: &Expr) -> u32 {
        match expr {
            Expr::Number(number) => *number,
            Expr::Name(name) => self.names[name],
            Expr::Binary(left, operator, right) => {
                apply(self.value(left).into(), operator, self.value(right).into())
            }
            Expr::Signed(left, operator, right) => {
                apply((self.value(left) as i32).into(), operator, (self.value(right) as i32).into())
            }
            Expr::Widened(value, true) => (self.value(value) as i32 >> 9) as u32,
            Expr::Widened(value, false) => self.value(value) >> 9,
            Expr::Input(bits, index) => element(*bits, self.value(index)),
            Expr::Vector(bits, count, index) => {
                let terms = (0..*count).map(|at| {
                    element(*bits, self.value(index) * count + at).wrapping_mul(2 * at + 1)
                });
                terms.fold(0, u32::wrapping_add)
            }
            Expr::Own(index) => self.own[self.value(index) as usize % 4],
        }
    }

    fn change(&mut self, name: &'static str, factor: u32, value: u32) {
        let variable = self.names.entry(name).or_default();
        *variable = variable.wrapping_mul(factor).wrapping_add(value);
    }
}

/// A cell's space and index.
type Address = (usize, usize);

impl Block {
    /// Returns the threads that reach the end.
    fn run(&mut self, statements: &[Statement], active: Vec<usize>) -> Vec<usize> {
        statements.iter().fold(active, |active, statement| self.step(statement, active))
    }

    fn values(&self, expr: &Expr, active: &[usize]) -> Vec<u32> {
        active.iter().map(|&t| self.threads[t].value(expr)).collect()
    }

    fn addresses(&self, cell: &Cell, active: &[usize]) -> Vec<Address> {
        self.values(&cell.index, active)
            .into_iter()
            .map(|at| (cell.is_shared.into(), at as usize))
            .collect()
    }

    fn load(&self, addresses: &[Address]) -> Vec<u32> {
        addresses.iter().map(|&(space, at)| self.cells[space][at]).collect()
    }

    fn store(&mut self, addresses: &[Address], values: Vec<u32>) {
        addresses
            .iter()
            .zip(values)
            .for_each(|(&(space, at), value)| self.cells[space][at] = value);
    }

    fn add(&mut self, to: &[Address], from: &[Address]) {
        self.store(
            to,
            self.load(to).iter().zip(self.load(from)).map(|(a, b)| a.wrapping_add(b)).collect(),
        );
    }

    fn change(&mut self, name: &'static str, factor: u32, values: Vec<u32>, active: &[usize]) {
        active
            .iter()
            .zip(values)
            .for_each(|(&t, value)| self.threads[t].change(name, factor, value));
    }

    fn split(&self, condition: &Expr, active: Vec<usize>) -> (Vec<usize>, Vec<usize>) {
        active.into_iter().partition(|&t| self.threads[t].value(condition) != 0)
    }

    fn step(&mut self, statement: &Statement, active: Vec<usize>) -> Vec<usize> {
        match statement {
            Statement::Mix(to, value) => self.change(to, 3, self.values(value, &active), &active),
            Statement::Exchange(to, exchange, value) => {
                for wave in active.chunk_by(|a, b| a / WAVE == b / WAVE) {
                    self.change(
                        to,
                        3,
                        self.exchange(exchange, &self.values(value, wave), wave),
                        wave,
                    );
                }
            }
            Statement::Load(to, cell) => {
                self.change(to, 3, self.load(&self.addresses(cell, &active)), &active)
            }
            Statement::Store(cell, value) => {
                self.store(&self.addresses(cell, &active), self.values(value, &active))
            }
            Statement::Add(to, from, _) => {
                self.add(&self.addresses(to, &active), &self.addresses(from, &active))
            }
            Statement::AddDeeply(sum, to, from, depth) => {
                let (to, from) = (self.addresses(to, &active), self.addresses(from, &active));
                let (depths, mut sums) = (self.values(depth, &active), vec![0_u32; active.len()]);
                // The deepest calls return first.
                for level in (0..=depths.iter().copied().max().unwrap_or(0)).rev() {
                    let deep = Vec::from_iter((0..active.len()).filter(|&at| depths[at] >= level));
                    let [to, from] =
                        [&to, &from].map(|all| Vec::from_iter(deep.iter().map(|&at| all[at])));
                    self.add(&to, &from);
                    deep.iter()
                        .zip(self.load(&from))
                        .for_each(|(&at, it)| sums[at] = sums[at].wrapping_mul(3).wrapping_add(it));
                }
                self.change(sum, 0, sums, &active);
            }
            Statement::AtomicAdd(cell, value) => {
                for ((space, at), value) in
                    self.addresses(cell, &active).into_iter().zip(self.values(value, &active))
                {
                    self.cells[space][at] = self.cells[space][at].wrapping_add(value);
                }
            }
            Statement::SetOwn(index, value) => {
                for &t in &active {
                    let thread = &mut self.threads[t];
                    thread.own[thread.value(index) as usize % 4] = thread.value(value);
                }
            }
            Statement::Barrier(to, value, distance) => {
                active
                    .iter()
                    .zip(self.values(value, &active))
                    .for_each(|(&t, value)| self.all[t] = value);
                let from = |(&t, distance): (&usize, u32)| {
                    self.all[(t as u32).wrapping_add(distance) as usize % self.threads.len()]
                };
                self.change(
                    to,
                    1,
                    active.iter().zip(self.values(distance, &active)).map(from).collect(),
                    &active,
                );
            }
            Statement::If(condition, then, otherwise) => {
                let (yes, no) = self.split(condition, active);
                return merged([self.run(then, yes), self.run(otherwise, no)]);
            }
            Statement::Switch(value, cases) => {
                let case_of = |t: usize| [0, 1, 2, 1, 2][self.threads[t].value(value) as usize % 5];
                let parts = [0, 1, 2].map(|case| {
                    (case, Vec::from_iter(active.iter().copied().filter(|&t| case_of(t) == case)))
                });
                return merged(parts.map(|(case, part)| self.run(&cases[case], part)));
            }
            Statement::Loop { counter, start, end, step, body, .. } => {
                self.change(counter, 0, self.values(start, &active), &active);
                let ends: HashMap<_, _> =
                    active.iter().copied().zip(self.values(end, &active)).collect();
                let outer = (std::mem::take(&mut self.broken), std::mem::take(&mut self.continued));
                let mut active = active;
                while !active.is_empty() {
                    let (inside, done): (Vec<_>, Vec<_>) =
                        active.iter().partition(|&t| self.threads[*t].names[counter] < ends[t]);
                    self.broken.extend(done);
                    active = merged([self.run(body, inside), std::mem::take(&mut self.continued)]);
                    self.change(counter, 1, vec![*step; active.len()], &active);
                }
                self.continued = outer.1;
                return merged([std::mem::replace(&mut self.broken, outer.0)]);
            }
            Statement::Leave(leave, condition) => {
                let (leaving, staying) = self.split(condition, active);
                match leave {
                    Leave::Break => self.broken.extend(leaving),
                    Leave::Continue => self.continued.extend(leaving),
                    Leave::Return => {}
                }
                return staying;
            }
        }
        active
    }

    fn exchange(&self, exchange: &Exchange, offers: &[u32], wave: &[usize]) -> Vec<u32> {
        let offer_of = |lane: u32| {
            wave.iter().position(|t| t % WAVE == lane as usize).map_or(0, |at| offers[at])
        };
        let votes: u64 =
            wave.iter().zip(offers).map(|(t, &offer)| u64::from(offer != 0) << (t % WAVE)).sum();
        let result = |&t: &usize| match exchange {
            Exchange::First => offers[0],
            Exchange::Ballot => (votes ^ ((votes >> 32) * 3)) as u32,
            Exchange::Shuffle(kind, by, width) => {
                let (own, by) = ((t % WAVE) as u32, self.threads[t].value(by));
                let (start, end) = (own / width * width, own / width * width + width);
                let from = match *kind {
                    "" => Some(start + by % width),
                    "_up" => own.checked_sub(by).filter(|&lane| lane >= start),
                    "_down" => Some(own + by).filter(|&lane| lane < end),
                    _ => Some(own ^ by).filter(|&lane| lane < end),
                };
                offer_of(from.unwrap_or(own))
            }
        };
        wave.iter().map(result).collect()
    }
}

fn merged<const N: usize>(parts: [Vec<usize>; N]) -> Vec<usize> {
    let mut all = parts.concat();
    all.sort_unstable();
    all
}
