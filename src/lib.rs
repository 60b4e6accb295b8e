//! A graph execution engine with HIP's model.
