//! HIP's C ABI over aqlgraph.
