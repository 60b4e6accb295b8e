//! A function whose values are all scalars with types, and whose blocks are in the order in which a
//! wave runs them. The analyses and the vectoriser work on this, and not on tokens.

mod calls;
pub mod copies;
mod edit;
mod lower;
mod scalars;

use std::collections::HashMap;
use std::fmt;
use std::ops::{Index, IndexMut, RangeInclusive};
use std::rc::Rc;

pub use self::edit::Cursor;
pub use self::lower::lower;
use super::ir::Instruction;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Integer(u32),
    /// Its name and its bits.
    Real(&'static str, u32),
    Pointer,
}

pub const I1: Type = Type::Integer(1);
pub const I32: Type = Type::Integer(32);
pub const I64: Type = Type::Integer(64);

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::Integer(bits) | Self::Real(_, bits) => bits,
            Self::Pointer => 64,
        }
    }

    /// The bytes that a load or store touches.
    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }

    /// Whether a vector of it lies in memory as an array does.
    pub fn is_native(self) -> bool {
        matches!(self.bits(), 8 | 16 | 32 | 64)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Integer(_))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Integer(bits) => write!(f, "i{bits}"),
            Self::Real(name, _) => f.write_str(name),
            Self::Pointer => f.write_str("ptr"),
        }
    }
}

/// A node, and its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub ty: Type,
    pub kind: Kind,
    pub inputs: Vec<Value>,
    /// Its `!dbg` attachment.
    pub location: Option<Rc<str>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// An integer, extended by its sign.
    Constant(i64),
    /// Any other constant, a symbol or a parameter, as LLVM writes it.
    Fixed(String),
    /// What is at this index of the `Place`, and the same for a whole workgroup.
    Place(usize),
    /// The work-item's id along an axis.
    Item(usize),
    Lane,
    /// The address of a local variable that lives in memory.
    Variable {
        size: u64,
        align: u64,
    },
    /// The address at this offset within the local variables of a whole wave.
    Variables(u64),
    /// The address of this shared variable, as a value that is computed once.
    Shared(String),
    /// Its inputs are the moves of the edges that lead to its block.
    Phi,

    /// Arithmetic on one or two inputs, or `freeze`.
    Arithmetic {
        opcode: &'static str,
        flags: Flags,
    },
    /// With its predicate, as in `icmp ult`.
    Compare {
        opcode: &'static str,
        predicate: String,
    },
    Cast(&'static str),
    Select,
    /// An intrinsic that works element by element. Inputs of its own type become vectors.
    Intrinsic {
        stem: String,
        flags: Flags,
    },
    /// A pointer plus `scale` times a 64-bit index, which is below `length` if that is known.
    Offset {
        scale: i64,
        length: Option<i64>,
    },

    Load {
        is_volatile: bool,
    },
    /// Its inputs are the address and the value.
    Store {
        is_volatile: bool,
    },
    /// Loads this many 32-bit words, which are its parts.
    LoadWords(usize),
    /// Its inputs are the address and some 32-bit words.
    StoreWords,
    /// What has no vector form, and runs for one lane after another.
    Serial(Rc<Serial>),
    /// One of the results of its input, which it directly follows.
    Part(usize),

    /// Its inputs are a value, and the lane to take that from. An inactive lane gives 0.
    Shuffle,
    /// A shuffle whose lanes are known.
    Permute(Rc<[usize]>),
    /// Puts each lane's value, or 0 if it is inactive, in a table. Gives the table's address.
    Publish,
    /// The active lanes whose input is true.
    Ballot,
    /// Its input, as a vector.
    Widen,
    /// All lanes finish what precedes it. Then the wave runs this instruction, if there is one.
    Fence(Option<String>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flags {
    pub no_signed_wrap: bool,
    pub no_unsigned_wrap: bool,
    /// As LLVM writes them.
    pub fast_math: String,
}

#[derive(Debug)]
pub struct Serial {
    /// It names its inputs by [`Serial::input`].
    pub code: Vec<Instruction>,
    /// The names of its parts.
    pub outputs: Vec<(Type, String)>,
    pub effect: Effect,
    pub touches: Vec<Touch>,
    pub needs_place: bool,
}

impl Serial {
    pub fn input(index: usize) -> String {
        format!("%aql.input.{index}")
    }
}

impl PartialEq for Serial {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It writes nothing, so lanes with the same inputs can share one run.
    Reads,
    /// It writes, and a second run with the same inputs changes nothing more.
    Writes,
    /// Each run counts, as for an atomic update or `printf`.
    Counts,
    /// It calls a function of the module, which is not named if the call is indirect.
    Calls(Option<String>),
}

/// What a [`Serial`] does to the memory that one of its inputs points at.
#[derive(Clone, Copy, Debug)]
pub struct Touch {
    pub input: usize,
    pub bytes: Option<u64>,
    pub writes: bool,
    pub atomic: Option<Atomic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Atomic {
    Access,
    Update,
    CompareExchange,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub phis: Vec<Value>,
    pub code: Vec<Value>,
    /// Each lane takes one, or returns if there are none.
    pub edges: Vec<Edge>,
    /// It then has one edge, to the next block.
    pub ends_at_barrier: bool,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub to: usize,
    pub condition: Value,
    /// The phis of that block, each with the value that it gets.
    pub moves: Vec<(Value, Value)>,
}

#[derive(Clone, Debug)]
pub struct Loop {
    /// From its header to its only latch.
    pub blocks: RangeInclusive<usize>,
    /// It may wait for another wave.
    pub spins: bool,
}

#[derive(Clone, Default)]
pub struct Function {
    nodes: Vec<Node>,
    /// The nodes that belong to no block, by their type and kind.
    leaves: HashMap<String, Value>,
    pub params: Vec<Value>,
    pub blocks: Vec<Block>,
    /// Each before those within it.
    pub loops: Vec<Loop>,
}

impl Index<Value> for Function {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}

impl IndexMut<Value> for Function {
    fn index_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value.index()]
    }
}

impl Node {
    /// Its result follows from its inputs, lane by lane.
    pub fn is_pure(&self) -> bool {
        matches!(
            self.kind,
            Kind::Arithmetic { .. }
                | Kind::Compare { .. }
                | Kind::Cast(_)
                | Kind::Select
                | Kind::Intrinsic { .. }
                | Kind::Offset { .. }
        )
    }

    /// The opcode of arithmetic or of a cast, or nothing.
    pub fn opcode(&self) -> &'static str {
        match self.kind {
            Kind::Arithmetic { opcode, .. } | Kind::Cast(opcode) => opcode,
            _ => "",
        }
    }
}

/// `number` cut to `bits`, and extended by its sign.
pub fn wrapped(number: i64, bits: u32) -> i64 {
    let unused = 64_u32.saturating_sub(bits);
    number << unused >> unused
}

impl Function {
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> + use<> {
        (0..self.nodes.len() as u32).map(Value)
    }

    /// Each block's code, with the block's position.
    pub fn code(&self) -> impl Iterator<Item = (usize, Value)> {
        let blocks = self.blocks.iter().enumerate();
        blocks.flat_map(|(at, block)| block.code.iter().map(move |&value| (at, value)))
    }

    pub fn edges(&self) -> impl Iterator<Item = (usize, &Edge)> {
        let blocks = self.blocks.iter().enumerate();
        blocks.flat_map(|(at, block)| block.edges.iter().map(move |edge| (at, edge)))
    }

    /// Makes a node that is in no block yet.
    pub fn add(&mut self, ty: Type, kind: Kind, inputs: &[Value]) -> Value {
        self.nodes.push(Node { ty, kind, inputs: inputs.to_vec(), location: None });
        Value(self.nodes.len() as u32 - 1)
    }

    /// The one node of a kind that has no inputs, and holds everywhere.
    pub fn leaf(&mut self, ty: Type, kind: Kind) -> Value {
        let key = format!("{ty} {kind:?}");
        self.leaves.get(&key).copied().unwrap_or_else(|| {
            let value = self.add(ty, kind, &[]);
            self.leaves.insert(key, value);
            value
        })
    }

    pub fn find_leaf(&self, ty: Type, kind: &Kind) -> Option<Value> {
        self.leaves.get(&format!("{ty} {kind:?}")).copied()
    }

    pub fn integer(&mut self, ty: Type, number: i64) -> Value {
        self.leaf(ty, Kind::Constant(wrapped(number, ty.bits())))
    }

    pub fn constant(&self, value: Value) -> Option<i64> {
        match self[value].kind {
            Kind::Constant(number) => Some(number),
            _ => None,
        }
    }

    pub fn is_undefined(&self, value: Value) -> bool {
        matches!(&self[value].kind, Kind::Fixed(text) if text == "undef")
    }
}
