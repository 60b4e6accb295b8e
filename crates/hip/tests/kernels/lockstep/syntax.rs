//! The kernels' syntax, and how it is written in HIP. All numbers are `unsigned`.

use std::fmt::{self, Display, Formatter};

pub enum Expr {
    Number(u32),
    /// One of the prelude's ids, `a`, a variable or a loop's counter.
    Name(&'static str),
    Binary(Box<Expr>, &'static str, Box<Expr>),
    /// A comparison or a division of `int`s.
    Signed(Box<Expr>, &'static str, Box<Expr>),
    /// Some bits of the number after it has been widened, by its sign if that says so.
    Widened(Box<Expr>, bool),
    /// An element of `in`, taken as an array of so many bits.
    Input(u32, Box<Expr>),
    /// A mix of the elements of a vector in `in`: their bits, their number and the vector's index.
    Vector(u32, u32, Box<Expr>),
    Own(Box<Expr>),
}

pub struct Cell {
    pub is_shared: bool,
    pub index: Expr,
}

pub enum Exchange {
    /// The name after `__shfl`, its second argument and its width.
    Shuffle(&'static str, Expr, u32),
    Ballot,
    First,
}

pub enum Statement {
    /// Mixes a value into a variable.
    Mix(&'static str, Expr),
    Exchange(&'static str, Exchange, Expr),
    Load(&'static str, Cell),
    Store(Cell, Expr),
    /// Adds the second to the first, in a call if that says so.
    Add(Cell, Cell, bool),
    AddDeeply(&'static str, Cell, Cell, Expr),
    AtomicAdd(Cell, Expr),
    SetOwn(Expr, Expr),
    /// Offers a value to the whole block, and takes that of the thread so far on.
    Barrier(&'static str, Expr, Expr),
    If(Expr, Vec<Statement>, Vec<Statement>),
    Switch(Expr, [Vec<Statement>; 3]),
    Loop {
        counter: &'static str,
        start: Expr,
        end: Expr,
        step: u32,
        is_while: bool,
        body: Vec<Statement>,
    },
    Leave(Leave, Expr),
}

#[derive(Clone, Copy)]
pub enum Leave {
    Break,
    Continue,
    Return,
}

pub struct Kernel {
    pub body: Vec<Statement>,
    /// Its waves would race.
    pub needs_one_wave: bool,
    pub uses_shared: bool,
    /// It takes `X` for a thread's number, and never mentions `Y`.
    pub ignores_y: bool,
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}u"),
            Self::Name(name) => f.write_str(name),
            Self::Binary(left, operator, right) => write!(f, "unsigned({left} {operator} {right})"),
            Self::Signed(left, operator, right) => {
                write!(f, "unsigned(int({left}) {operator} int({right}))")
            }
            Self::Widened(value, true) => write!(f, "unsigned(long(int({value})) >> 9)"),
            Self::Widened(value, false) => write!(f, "unsigned(long({value}) >> 9)"),
            Self::Input(bits, index) => write!(f, "unsigned(((const uint{bits}_t*)in)[{index}])"),
            Self::Vector(bits, count, index) => {
                let element = |at: u32| {
                    format!("((const uint{bits}_t*)in)[{index} * {count} + {at}] * {}u", 2 * at + 1)
                };
                write!(f, "({})", Vec::from_iter((0..*count).map(element)).join(" + "))
            }
            Self::Own(index) => write!(f, "own[{index} % 4]"),
        }
    }
}

impl Display for Cell {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", if self.is_shared { "shared" } else { "global" }, self.index)
    }
}

fn block(statements: &[Statement]) -> String {
    format!("{{\n{}}}", statements.iter().map(|it| format!("{it}\n")).collect::<String>())
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mix(to, value) => write!(f, "{to} = {to} * 3 + {value};"),
            Self::Exchange(to, Exchange::Shuffle(kind, lane, width), value) => {
                write!(f, "{to} = {to} * 3 + __shfl{kind}({value}, {lane}, {width});")
            }
            Self::Exchange(to, Exchange::Ballot, value) => {
                write!(f, "{to} = {to} * 3 + folded(__ballot({value} != 0));")
            }
            Self::Exchange(to, Exchange::First, value) => {
                write!(f, "{to} = {to} * 3 + __builtin_amdgcn_readfirstlane({value});")
            }
            Self::Load(to, cell) => write!(f, "{to} = {to} * 3 + {cell};"),
            Self::Store(cell, value) => write!(f, "{cell} = {value};"),
            Self::Add(to, from, false) => write!(f, "{to} = {to} + {from};"),
            Self::Add(to, from, true) => write!(f, "add_to(&{to}, &{from});"),
            Self::AddDeeply(sum, to, from, depth) => {
                write!(f, "{sum} = add_deeply(&{to}, &{from}, {depth});")
            }
            Self::AtomicAdd(cell, value) => write!(f, "atomicAdd((unsigned*)&{cell}, {value});"),
            Self::SetOwn(index, value) => write!(f, "own[{index} % 4] = {value};"),
            Self::Barrier(to, value, distance) => {
                write!(
                    f,
                    "all[T] = {value}; __syncthreads(); {to} += all[(T + {distance}) % ITEMS]; __syncthreads();"
                )
            }
            Self::If(condition, then, otherwise) => {
                write!(f, "if ({condition}) {} else {}", block(then), block(otherwise))
            }
            Self::Switch(value, cases) => {
                let [first, second, rest] = cases.each_ref().map(|case| block(case));
                write!(
                    f,
                    "switch ({value} % 5) {{\ncase 0: {first} break;\ncase 1: case 3: {second} break;\ndefault: {rest}\n}}"
                )
            }
            Self::Loop { counter: k, start, end, step, is_while, body } => {
                let (head, body) = (format!("unsigned {k} = {start}, end = {end}"), block(body));
                match is_while {
                    true => write!(
                        f,
                        "{{ {head}; {k} -= {step}; while (({k} += {step}) < end) {body} }}"
                    ),
                    false => write!(f, "for ({head}; {k} < end; {k} += {step}) {body}"),
                }
            }
            Self::Leave(Leave::Break, condition) => write!(f, "if ({condition}) break;"),
            Self::Leave(Leave::Continue, condition) => write!(f, "if ({condition}) continue;"),
            Self::Leave(Leave::Return, condition) => {
                write!(f, "if ({condition}) {{ FINISH(T) return; }}")
            }
        }
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (item, items) = if self.ignores_y { ("X", "blockDim.x") } else { ("T", "ITEMS") };
        let clear =
            if self.uses_shared { format!("CLEAR_SHARED({item}, {items})") } else { String::new() };
        writeln!(f, "START {clear}\n{}\nFINISH({item})", block(&self.body))
    }
}
