//! Loads and stores with an instruction for each lane, and the shuffles that make vectors of those.

use super::code::{Code, effect, value, vector};
use crate::cpu::analysis::pattern::{Pattern, STRIP};
use crate::cpu::typed::{I32, I64, Type};

/// The lanes whose halves or quarters make up each vector of a transposed pair or quartet.
const PAIRS: [[usize; 4]; 2] = [[0, 1, 4, 5], [2, 3, 6, 7]];

pub fn spaced(code: &mut Code, first: &str, pattern: Pattern) -> Vec<String> {
    pattern.0.map(|offset| code.displaced(first, offset)).into()
}

/// A vector of the elements at `addresses`.
fn gathered<'a>(
    code: &mut Code,
    ty: Type,
    addresses: impl ExactSizeIterator<Item = &'a String>,
) -> String {
    let all = format!("<{} x {ty}>", addresses.len());
    addresses.enumerate().fold("poison".to_owned(), |rest, (at, address)| {
        let own = value!(code, "load {ty}, ptr {address}, align 1");
        value!(code, "insertelement {all} {rest}, {ty} {own}, i32 {at}")
    })
}

/// Loads `count` neighbouring elements at each address, and gives a vector for each.
pub fn load_lanes(code: &mut Code, ty: Type, count: usize, addresses: &[String]) -> Vec<String> {
    let words = vector(I32);
    match count {
        1 => vec![gathered(code, ty, addresses.iter())],
        2 => {
            let [low, high] = PAIRS.map(|lanes| {
                let pairs = gathered(code, I64, lanes.iter().map(|&lane| &addresses[lane]));
                value!(code, "bitcast <4 x i64> {pairs} to {words}")
            });
            [0, 1]
                .map(|word| {
                    code.shuffle(
                        &words,
                        &low,
                        &high,
                        &[0, 2, 8, 10, 4, 6, 12, 14].map(|it| it + word),
                    )
                })
                .into()
        }
        _ => {
            let rows = [0, 1, 2, 3].map(|lane| {
                let [low, high] = [lane, lane + 4]
                    .map(|it| value!(code, "load <4 x i32>, ptr {}, align 1", addresses[it]));
                code.shuffle("<4 x i32>", &low, &high, &[0, 1, 2, 3, 4, 5, 6, 7])
            });
            transposed(code, &rows)
        }
    }
}

/// In the lanes' order, so that the highest wins.
pub fn store_lanes(code: &mut Code, ty: Type, addresses: &[String], values: &[String]) {
    let words = vector(I32);
    let rows = match values.len() {
        1 => values.to_vec(),
        2 => interleaved(code, &values[0], &values[1]).into(),
        _ => transposed(code, values),
    };
    for (lane, address) in addresses.iter().enumerate() {
        let (row, start) = match values.len() {
            1 => {
                let own = value!(code, "extractelement {} {}, i32 {lane}", vector(ty), rows[0]);
                effect!(code, "store {} {own}, ptr {address}, align 1", ty);
                continue;
            }
            2 => (lane / 2 % 2, lane / 4 * 4 + lane % 2 * 2),
            _ => (lane % 4, lane / 4 * 4),
        };
        let own = code.shuffle(
            &words,
            &rows[row],
            "poison",
            &Vec::from_iter(start..start + values.len()),
        );
        effect!(code, "store <{} x i32> {own}, ptr {address}, align 1", values.len());
    }
}

/// The words of `a` and `b` in turn, for the lanes of each of [`PAIRS`].
fn interleaved(code: &mut Code, a: &str, b: &str) -> [String; 2] {
    PAIRS.map(|lanes| code.shuffle(&vector(I32), a, b, &lanes.map(|it| [it, it + STRIP]).concat()))
}

/// Transposes the lower halves of four vectors, and their upper halves.
fn transposed(code: &mut Code, rows: &[String]) -> Vec<String> {
    let (front, back) =
        (interleaved(code, &rows[0], &rows[1]), interleaved(code, &rows[2], &rows[3]));
    let column = |at: usize| {
        let picks = [0, 1, 8, 9, 4, 5, 12, 13].map(|it| it + at % 2 * 2);
        code.shuffle(&vector(I32), &front[at / 2], &back[at / 2], &picks)
    };
    (0..4).map(column).collect()
}
