//! `aqlgraph-hipcc`: compiles HIP programs for aqlgraph.

fn main() {}
