//! Random kernels without races. With and without their own loops, they must give the same results.

use fastrand::Rng;

const PRELUDE: &str = r#"
#include "kernels/kernels.h"
#define START \
    __shared__ unsigned shared[1024]; \
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x, width = gridDim.x * blockDim.x; \
    const unsigned row = blockIdx.y * blockDim.y + threadIdx.y; \
    unsigned *own = out + row * width + i, v0 = in[i], v1 = i, v2 = row, u = a;
#define ITEM (threadIdx.y * blockDim.x + threadIdx.x)
#define ITEMS (blockDim.x * blockDim.y)
#define END *own = *own * 31 + v0 + v1 * 7 + v2 * 13 + u;
#define PARAMS unsigned *out, const unsigned *in, int n, unsigned a

void report(const char* name, void (*kernel)(PARAMS)) {
    static unsigned* in = filled<unsigned>(8192, [](unsigned i) { return i * 2654435761u >> 7; });
    static unsigned* out = zeros<unsigned>(4096);
    unsigned hash = 0;
    for (dim3 block : {dim3(64), dim3(7, 3), dim3(1), dim3(130, 2)}) {
        for (auto [n, a] : {std::pair{0, 0u}, {37, 5u}, {300, -20u}, {1000, 0x7fffffe0u}}) {
            std::memset(out, 0, 4096 * sizeof *out);
            kernel<<<dim3(3, 2), block>>>(out, in, n, a);
            CHECK_HIP(hipDeviceSynchronize());
            for (int at = 0; at < 4096; at++) hash = hash * 1000003 + out[at];
        }
    }
    std::printf("%s %u %u\n", name, hash, described(name).schedule);
}
"#;

/// A program whose case `all` prints each kernel's name, a hash of its results, and its schedule.
pub fn program(seed: u64, kernels: usize) -> String {
    let (mut text, mut calls) = (PRELUDE.to_owned(), String::new());
    let mut random = Rng::with_seed(seed);
    for number in 0..kernels {
        let place = Place { depth: 0, is_uniform: true, may_wait: number % 2 == 0 };
        let body = statements(&mut random, place);
        text += &format!("KERNEL k{number}(PARAMS) {{\nSTART\n{body}END\n}}\n");
        calls += &format!("report(\"k{number}\", k{number});\n");
    }
    text + &format!("CASE(all) {{\n{calls}}}\n")
}

#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    /// All of a block's threads get here, or none.
    is_uniform: bool,
    may_wait: bool,
}

fn pick(random: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[random.usize(..choices.len())]
}

fn uniform(random: &mut Rng) -> &'static str {
    pick(random, &["u", "a", "unsigned(n)", "3u", "40u", "blockIdx.y", "in[u % 64]", "(u + n)"])
}

fn rising(random: &mut Rng) -> &'static str {
    pick(random, &["i", "i", "(i + a)", "(i - u)", "(i - 5)", "(row * width + i)", "threadIdx.x"])
}

fn value(random: &mut Rng, depth: u32) -> String {
    match random.u32(..if depth < 2 { 9 } else { 5 }) {
        0 => uniform(random).to_owned(),
        1 => rising(random).to_owned(),
        2 | 3 => pick(random, &["v0", "v1", "v2", "*own"]).to_owned(),
        4 => format!("unsigned(long({}({})) >> 9)", pick(random, &["int", "long"]), rising(random)),
        5 => format!("in[{} % 8192]", value(random, depth + 1)),
        6 => format!("({} ? {} : v1)", guard(random), value(random, depth + 1)),
        _ => {
            let operator = pick(random, &["+", "-", "*", "^"]);
            format!("({} {operator} {})", value(random, depth + 1), value(random, depth + 1))
        }
    }
}

fn guard(random: &mut Rng) -> String {
    let ty = pick(random, &["int", "unsigned", "long"]);
    let left = if random.u32(..4) == 0 { "(v0 % 64)" } else { rising(random) };
    let mut sides = [left, uniform(random)];
    random.shuffle(&mut sides);
    let comparison = pick(random, &["<", "<=", ">", ">=", "==", "!="]);
    format!("{ty}({}) {comparison} {ty}({})", sides[0], sides[1])
}

fn statements(random: &mut Rng, place: Place) -> String {
    (0..random.u32(1..5 - place.depth) + u32::from(place.depth == 0))
        .map(|_| statement(random, place))
        .collect()
}

fn statement(random: &mut Rng, place: Place) -> String {
    let together = Place { depth: place.depth + 1, ..place };
    let apart = Place { is_uniform: false, ..together };
    let (target, k) = (pick(random, &["v0", "v1", "v2", "*own"]), format!("k{}", place.depth));
    match random.u32(..if place.depth < 3 { 13 } else { 5 }) {
        0 if place.is_uniform => format!("u = u * 3 + {};\n", uniform(random)),
        1 | 2 if place.is_uniform && place.may_wait => format!(
            "shared[ITEM] = {}; __syncthreads(); {target} += shared[(ITEM + {}) % ITEMS]; \
             u ^= shared[0] & 3; __syncthreads();\n",
            value(random, 0),
            uniform(random)
        ),
        3 => "{ unsigned old = v0; v0 = v1; v1 = old; }\n".to_owned(),
        5 => format!("if ({}) {{\n{}}}\n", guard(random), statements(random, apart)),
        6 => {
            let (first, second) = (statements(random, together), statements(random, together));
            format!("if ({} & 1) {{\n{first}}} else {{\n{second}}}\n", uniform(random))
        }
        7 | 8 => format!(
            "for (unsigned {k} = 0, end = {} % 4; {k} < end; {k}++) {{\n\
             v1 += in[i + {k}];\n{}if (u % 5 == {k}) {};\n{target} ^= {k};\n}}\n",
            uniform(random),
            statements(random, together),
            pick(random, &["break", "continue", "u += 0"])
        ),
        9 | 10 => format!(
            "for ({} {k} = i; {k} < n; {k} += width + 99) {{\nv2 = v2 * 5 + in[{k}];\n{}}}\n",
            pick(random, &["int", "unsigned", "size_t"]),
            statements(random, apart)
        ),
        11 => format!("for (unsigned {k} = v0 % 3; {k}--;) {{\n{}}}\n", statements(random, apart)),
        12 if !place.may_wait => format!("if ({}) {{ END return; }}\n", guard(random)),
        12 => format!(
            "{{ unsigned array[3] = {{v0, v1, v2}};\n{}{target} += array[v1 % 3]; }}\n",
            statements(random, together)
        ),
        _ => format!("{target} = {target} * 3 + {};\n", value(random, 0)),
    }
}
