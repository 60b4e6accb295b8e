//! Joins a lane's accesses to neighbouring bytes. Where lanes are far apart, each access costs an
//! instruction for each lane, however many bytes it moves.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::cpu::analysis::accesses;
use crate::cpu::analysis::bases::{Bases, may_overlap};
use crate::cpu::analysis::pattern::Pattern;
use crate::cpu::analysis::polynomial::{Atom, Expander, Polynomial};
use crate::cpu::analysis::uniformity::Uniformity;
use crate::cpu::typed::{Cursor, Effect, Function, I32, Kind, Type, Value};

/// The sizes that one instruction moves, in the order in which they are tried.
const SIZES: [i64; 4] = [16, 8, 4, 2];

#[derive(Clone, Copy)]
struct Member {
    node: Value,
    /// In its block.
    position: usize,
    offset: i64,
    bytes: i64,
}

/// Loads, or stores, that become one.
struct Piece {
    /// By their offsets.
    members: Vec<Member>,
    bytes: i64,
}

/// What the addresses of a group have in common, and whether it is of stores.
type Key = (Polynomial, bool);

pub fn coalesce(
    function: &mut Function,
    uniformity: &Uniformity,
    guesses: &Uniformity,
    bases: &Bases,
) {
    let (mut pieces, mut joined) = (HashMap::new(), HashSet::new());
    for (group, are_stores) in groups(function, uniformity, guesses, bases) {
        for piece in cut(group) {
            // Loads move up to the first, and stores down to the last.
            let key =
                |it: &&Member| if are_stores { it.position } else { usize::MAX - it.position };
            let anchor = *piece.members.iter().max_by_key(key).expect("a piece has members");
            joined.extend(piece.members.iter().map(|member| member.node));
            pieces.insert(anchor.node, (anchor, piece));
        }
    }
    let mut names = HashMap::new();
    function.rewrite(|cursor, value| match pieces.get(&value) {
        Some((anchor, piece)) => {
            let address = cursor.function[value].inputs[0];
            let address = cursor.displaced(address, piece.members[0].offset - anchor.offset);
            match cursor.function[value].kind {
                Kind::Store { .. } => store(cursor, piece, address),
                _ => names.extend(load(cursor, piece, address)),
            }
        }
        None if joined.contains(&value) => {}
        None => cursor.keep(value),
    });
    function.substitute(&names);
}

/// Accesses whose addresses differ by constants, and that may move past all between them.
fn groups(
    function: &Function,
    uniformity: &Uniformity,
    guesses: &Uniformity,
    bases: &Bases,
) -> Vec<(Vec<Member>, bool)> {
    let (mut expander, mut closed) = (Expander::exact(function, uniformity), Vec::new());
    for block in &function.blocks {
        let mut open = BTreeMap::<Key, Vec<Member>>::new();
        for (position, &value) in block.code.iter().enumerate() {
            let (node, own) = (&function[value], accesses::own(function, bases, value));
            let is_plain = matches!(
                node.kind,
                Kind::Load { is_volatile: false } | Kind::Store { is_volatile: false }
            );
            let stops_all = match &node.kind {
                Kind::Serial(serial) => serial.effect != Effect::Reads || !own.is_empty(),
                Kind::Load { .. } | Kind::Store { .. } => !is_plain,
                kind => matches!(kind, Kind::Fence(_)),
            };
            let access = own.first().filter(|_| is_plain);
            let member = access.and_then(|access| {
                let (address, bytes) = access.range?;
                let is_dense = [0, bytes as i64]
                    .map(|it| Some(Pattern::linear(it)))
                    .contains(&guesses.shape(address).pattern());
                (bytes <= 4 && !is_dense && !bases.is_private(address)).then_some(())?;
                let address = expander.expand(address);
                let member = Member {
                    node: value,
                    position,
                    offset: address.coefficient(&[]),
                    bytes: bytes as i64,
                };
                Some(((address.filtered(|atoms, _| !atoms.is_empty()), access.writes), member))
            });
            let is_stopped = |key: &Key, group: &mut Vec<Member>| match (access, &member) {
                // Joined stores leave no gaps, and none can reach the place of another lane's.
                (_, Some((own, member))) if own == key && key.1 => {
                    let follows =
                        group.last().is_some_and(|last| last.offset + last.bytes == member.offset);
                    let span = member.offset + member.bytes - group[0].offset;
                    !follows || span > least_distance(&key.0, uniformity)
                }
                (_, Some((own, _))) if own == key => false,
                (Some(access), _) => {
                    (access.writes || key.1)
                        && may_overlap(&access.bases, &bases[function[group[0].node].inputs[0]])
                }
                (None, _) => stops_all,
            };
            closed.extend(open.extract_if(.., is_stopped).map(|(key, group)| (group, key.1)));
            if let Some((key, member)) = member {
                open.entry(key).or_default().push(member);
            }
        }
        closed.extend(open.into_iter().map(|(key, group)| (group, key.1)));
    }
    closed
}

/// Two lanes' addresses are the same, or at least this far apart.
fn least_distance(address: &Polynomial, uniformity: &Uniformity) -> i64 {
    let varies =
        |atom: &Atom| !matches!(atom, Atom::Value(value, _) if uniformity.is_uniform(*value));
    let varying = address.terms().filter(|(atoms, _)| atoms.iter().any(varies));
    1 << varying.map(|(_, coefficient)| coefficient.trailing_zeros()).min().unwrap_or(0).min(16)
}

fn cut(mut group: Vec<Member>) -> Vec<Piece> {
    group.sort_by_key(|member| member.offset);
    let (mut pieces, mut rest) = (Vec::new(), &group[..]);
    while let [first, ..] = rest {
        let fitting = |bytes: i64| {
            let end = |it: &Member| it.offset - first.offset + it.bytes;
            let members = &rest[..rest.partition_point(|it| it.offset - first.offset < bytes)];
            let is_in_a_word = |it: &Member| (it.offset - first.offset) % 4 + it.bytes <= 4;
            // It starts and ends with bytes that the lane accesses, so all of it is mapped.
            let fits =
                members.iter().all(is_in_a_word) && members.iter().map(end).max() == Some(bytes);
            (fits && members.len() > 1).then(|| Piece { members: members.to_vec(), bytes })
        };
        let piece = SIZES.into_iter().find_map(fitting);
        rest = &rest[piece.as_ref().map_or(1, |piece| piece.members.len())..];
        pieces.extend(piece);
    }
    pieces
}

/// Returns what stands for each member.
fn load(cursor: &mut Cursor, piece: &Piece, address: Value) -> Vec<(Value, Value)> {
    let words = if piece.bytes <= 4 {
        vec![cursor.add(
            Type::Integer(8 * piece.bytes as u32),
            Kind::Load { is_volatile: false },
            &[address],
        )]
    } else {
        let count = piece.bytes as usize / 4;
        let whole = cursor.add(Type::Void, Kind::LoadWords(count), &[address]);
        (0..count).map(|at| cursor.add(I32, Kind::Part(at), &[whole])).collect()
    };
    let extract = |member: &Member| {
        let offset = (member.offset - piece.members[0].offset) as usize;
        (
            member.node,
            cursor.extract(
                words[offset / 4],
                offset as u32 % 4 * 8,
                cursor.function[member.node].ty,
            ),
        )
    };
    piece.members.iter().map(extract).collect()
}

fn store(cursor: &mut Cursor, piece: &Piece, address: Value) {
    let word_of = |member: &Member| (member.offset - piece.members[0].offset) / 4;
    let mut inputs = vec![address];
    for members in piece.members.chunk_by(|a, b| word_of(a) == word_of(b)) {
        let values = Vec::from_iter(members.iter().map(|it| cursor.function[it.node].inputs[1]));
        inputs.push(cursor.concatenate(&values));
    }
    let kind = if piece.bytes <= 4 { Kind::Store { is_volatile: false } } else { Kind::StoreWords };
    cursor.add(Type::Void, kind, &inputs);
}
