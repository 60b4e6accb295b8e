//! Makes kernels whose results follow from lockstep alone.
//!
//! Waves keep to their own cells. A GPU runs the two ways of a branch in either order, so only one
//! of them has cells.

use fastrand::Rng;

use super::syntax::Expr::{Name, Number};
use super::syntax::{Cell, Exchange, Expr, Kernel, Leave, Statement};

#[derive(Clone, Copy, PartialEq)]
pub enum Theme {
    /// Warp functions and barriers in divergent code.
    Exchanges,
    /// Lanes read each other's cells.
    Cells,
    Both,
    /// Cells in recursive calls.
    Recursion,
    /// A few accesses at sums of ids, which may or may not be another lane's.
    Proofs,
}

impl Theme {
    pub const ALL: [Self; 7] = [
        Self::Exchanges,
        Self::Proofs,
        Self::Cells,
        Self::Proofs,
        Self::Both,
        Self::Proofs,
        Self::Recursion,
    ];
}

const VARIABLES: [&str; 3] = ["v0", "v1", "v2"];
const COUNTERS: [&str; 3] = ["k0", "k1", "k2"];

#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    loops: usize,
    /// All threads that have not returned get here, or none.
    is_uniform: bool,
    has_cells: bool,
    /// `break` and `continue` would belong to a loop without barriers.
    may_leave: bool,
}

struct Generator<'a> {
    random: &'a mut Rng,
    theme: Theme,
    ignores_y: bool,
    uses_shared: bool,
    /// The proofs' accesses are all in one space, and mostly have this form.
    is_shared: bool,
    form: u64,
}

fn binary(left: Expr, operator: &'static str, right: Expr) -> Expr {
    Expr::Binary(Box::new(left), operator, Box::new(right))
}

fn with(left: Expr, operator: &'static str, right: u32) -> Expr {
    binary(left, operator, Number(right))
}

pub fn kernel(random: &mut Rng, theme: Theme) -> Kernel {
    let (ignores_y, is_shared, form) =
        (theme == Theme::Proofs && random.bool(), random.bool(), random.u64(..));
    let mut generator = Generator { random, theme, ignores_y, uses_shared: false, is_shared, form };
    let place = Place {
        depth: 0,
        loops: 0,
        is_uniform: true,
        has_cells: theme != Theme::Exchanges,
        may_leave: false,
    };
    let body = generator.statements(place);
    Kernel {
        body,
        needs_one_wave: theme == Theme::Proofs,
        uses_shared: generator.uses_shared,
        ignores_y,
    }
}

impl Generator<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn uniform(&mut self) -> Expr {
        match self.random.u32(..4) {
            0 => Number(self.pick(&[1, 3, 8, 32, 40, 64])),
            1 => with(Name("a"), "%", 7),
            _ => Name(self.pick(&["a", "blockIdx.x", "blockDim.x"])),
        }
    }

    fn id(&mut self) -> Expr {
        let id = Name(if self.ignores_y {
            "X"
        } else {
            self.pick(&["X", "X", "Y", "T", "T", "I", "__lane_id()"])
        });
        match self.random.u32(..8) {
            0 => binary(id, self.pick(&["+", "-"]), self.uniform()),
            1 => with(
                id,
                self.pick(&["/", "%", "&", "^", "|", "*"]),
                self.pick(&[2, 7, 8, 16, 31, 32]),
            ),
            2 => Expr::Signed(
                Box::new(with(id, "-", self.pick(&[0, 16, 5]))),
                self.pick(&["/", "%"]),
                Box::new(Number(8)),
            ),
            _ => id,
        }
    }

    fn value(&mut self, place: Place, depth: u32) -> Expr {
        let mut inner = || Box::new(self.value(place, depth + 1));
        let (first, second) = if depth < 2 { (Some(inner()), Some(inner())) } else { (None, None) };
        match (self.random.u32(..13), first, second) {
            (0, ..) => self.uniform(),
            (1 | 2, ..) => self.id(),
            (3, ..) if place.loops > 0 => Name(self.pick(&COUNTERS[..place.loops])),
            (4, Some(index), _) => {
                Expr::Input(self.pick(&[8, 16, 32]), Box::new(with(*index, "%", 4096)))
            }
            (5, ..) => Expr::Input(self.pick(&[8, 16, 32, 32]), Box::new(self.dense_index())),
            (6, ..) => Expr::Vector(
                self.pick(&[8, 16, 32]),
                self.pick(&[2, 3, 4]),
                Box::new(self.dense_index()),
            ),
            (7, Some(index), _) => Expr::Own(index),
            (8, Some(value), _) => Expr::Widened(value, self.random.bool()),
            (9, Some(left), Some(right)) => {
                binary(*left, self.pick(&["/", "%"]), with(*right, "|", 1))
            }
            (10, Some(left), Some(right)) => {
                Expr::Binary(left, self.pick(&["+", "-", "*", "^"]), right)
            }
            _ => Name(self.pick(&VARIABLES)),
        }
    }

    /// Below 1,024.
    fn dense_index(&mut self) -> Expr {
        let id = Name(if self.ignores_y { "X" } else { self.pick(&["X", "T", "I"]) });
        match self.random.u32(..3) {
            0 => binary(id, "+", with(self.uniform(), "%", 100)),
            1 => with(self.id(), "%", 1024),
            _ => id,
        }
    }

    fn condition(&mut self, place: Place) -> Expr {
        let comparison = self.pick(&["<", "<", ">=", "==", "!="]);
        match self.random.u32(..6) {
            0 => with(self.value(place, 1), "&", self.pick(&[1, 3])),
            1 => Expr::Signed(Box::new(self.id()), comparison, Box::new(self.uniform())),
            2 => binary(
                self.condition(place),
                self.pick(&["&&", "||"]),
                with(Name(self.pick(&VARIABLES)), "&", 2),
            ),
            _ => binary(self.id(), comparison, self.uniform()),
        }
    }

    /// If it `is_own`, no two lanes get the same.
    fn cell(&mut self, place: Place, is_own: bool) -> Cell {
        if self.theme == Theme::Proofs {
            self.uses_shared |= self.is_shared;
            return Cell { is_shared: self.is_shared, index: self.sum_of_ids(place) };
        }
        let (is_shared, by) = (self.random.bool(), self.pick(&[1, 2, 7, 8, 32]));
        self.uses_shared |= is_shared;
        // Each wave has 128 cells.
        let (start, lane) = (with(with(Name("T"), "/", 64), "*", 128), with(Name("T"), "%", 64));
        let within = match self.random.u32(..if is_own { 4 } else { 5 }) {
            0 => lane,
            1 => with(lane, "+", by),
            2 => with(lane, "^", by),
            3 => with(with(lane, "*", 2), "+", by % 2),
            _ => with(self.value(place, 1), "%", 128),
        };
        Cell { is_shared, index: binary(start, "+", within) }
    }

    /// Below 1,024, in a block of one wave.
    fn sum_of_ids(&mut self, place: Place) -> Expr {
        let mut form =
            Rng::with_seed(if self.random.u32(..5) == 0 { self.random.u64(..) } else { self.form });
        let mut factor = |choices: &[u32]| match choices[form.usize(..choices.len())] {
            u32::MAX => Name("blockDim.x"),
            factor => Number(factor),
        };
        let mut sum = binary(Name("X"), "*", factor(&[1, 1, 1, 2, 4, 0]));
        let (y, k) =
            (factor(&[u32::MAX, u32::MAX, 16, 8, 1]), factor(&[0, 1, 1, 64, 32, u32::MAX]));
        if !self.ignores_y {
            sum = binary(sum, "+", binary(Name("Y"), "*", y));
        }
        if place.loops > 0 {
            sum = binary(sum, "+", binary(Name(COUNTERS[place.loops - 1]), "*", k));
        }
        match self.random.u32(..6) {
            0 => with(sum, "+", self.pick(&[1, 3, 8, 32, 64])),
            1 => binary(sum, "+", Name("blockDim.x")),
            _ => sum,
        }
    }

    fn statements(&mut self, place: Place) -> Vec<Statement> {
        let most = if self.theme == Theme::Proofs { 3 } else { 5 - place.depth };
        (0..self.random.u32(1..most) + u32::from(place.depth == 0))
            .map(|_| self.statement(place))
            .collect()
    }

    fn statement(&mut self, place: Place) -> Statement {
        let (to, is_proof) = (self.pick(&VARIABLES), self.theme == Theme::Proofs);
        let exchanges = matches!(self.theme, Theme::Exchanges | Theme::Both | Theme::Recursion);
        let deepest = if is_proof { 2 } else { 3 };
        match self.random.u32(..if place.depth < deepest { 20 } else { 12 }) {
            0..3 if exchanges => {
                Statement::Exchange(to, self.exchange(place), self.value(place, 1))
            }
            0 | 3 | 4 if place.has_cells => Statement::Load(to, self.cell(place, false)),
            1 | 5 if place.has_cells => {
                Statement::Store(self.cell(place, true), self.value(place, 1))
            }
            6 if place.has_cells && self.theme == Theme::Recursion => Statement::AddDeeply(
                to,
                self.cell(place, true),
                self.cell(place, false),
                with(self.id(), "%", 3),
            ),
            2 | 6 | 7 if place.has_cells => {
                Statement::Add(self.cell(place, true), self.cell(place, false), self.random.bool())
            }
            8 if place.has_cells && !is_proof && self.random.bool() => {
                Statement::AtomicAdd(self.cell(place, false), self.id())
            }
            8 if !is_proof => Statement::SetOwn(self.value(place, 2), self.value(place, 1)),
            9 if place.is_uniform && !is_proof => {
                self.uses_shared = true;
                Statement::Barrier(to, self.value(place, 1), self.uniform())
            }
            10 if place.may_leave => {
                Statement::Leave(self.pick(&[Leave::Break, Leave::Continue]), self.condition(place))
            }
            11 if !is_proof && self.random.bool() => {
                Statement::Leave(Leave::Return, self.condition(place))
            }
            12.. => self.compound(Place { depth: place.depth + 1, ..place }),
            _ => Statement::Mix(to, self.value(place, 0)),
        }
    }

    fn exchange(&mut self, place: Place) -> Exchange {
        let by = match self.random.u32(..4) {
            0 => with(self.uniform(), "%", 64),
            1 => with(self.value(place, 2), "%", 64),
            _ => Number(self.pick(&[0, 1, 2, 4, 5, 8, 16, 32])),
        };
        match self.random.u32(..6) {
            0 => Exchange::First,
            1 => Exchange::Ballot,
            _ => Exchange::Shuffle(
                self.pick(&["", "_up", "_down", "_xor"]),
                by,
                self.pick(&[64, 64, 32, 8]),
            ),
        }
    }

    fn compound(&mut self, place: Place) -> Statement {
        let apart = Place { is_uniform: false, ..place };
        let choice = self.random.u32(..8);
        if choice < 4 {
            let (condition, first) = match choice {
                0 => (with(self.uniform(), "&", 1), place),
                _ => (self.condition(place), apart),
            };
            let mut ways = [self.statements(first), Vec::new()];
            if self.random.bool() {
                ways[1] = self.statements(Place { has_cells: false, ..first });
                self.random.shuffle(&mut ways);
            }
            let [then, otherwise] = ways;
            return Statement::If(condition, then, otherwise);
        }
        if choice == 4 && self.theme != Theme::Proofs {
            let case = |at: usize| {
                self.statements(Place {
                    has_cells: at == 1 && place.has_cells,
                    may_leave: false,
                    ..apart
                })
            };
            let cases = [0, 1, 2].map(case);
            return Statement::Switch(self.value(place, 1), cases);
        }
        // A proof's counter stays below 4.
        let (start, end, step, is_uniform) =
            match self.random.u32(..if self.theme == Theme::Proofs { 3 } else { 4 }) {
                0 => (Number(0), Number(self.pick(&[2, 4])), 1, true),
                1 => (Number(0), with(self.uniform(), "%", 4), 1, true),
                2 => (Number(0), with(self.value(place, 2), "%", 4), 1, false),
                _ => (
                    Name(self.pick(&["X", "T"])),
                    with(self.uniform(), "%", 200),
                    self.pick(&[64, 50]),
                    false,
                ),
            };
        let is_uniform = is_uniform && place.is_uniform && self.random.bool();
        let body = self.statements(Place {
            loops: place.loops + 1,
            is_uniform,
            may_leave: !is_uniform,
            ..place
        });
        Statement::Loop {
            counter: COUNTERS[place.loops],
            start,
            end,
            step,
            is_while: self.random.bool(),
            body,
        }
    }
}
