//! One module for each table.

pub mod amd;
pub mod build;
pub mod cg;
pub mod cholesky;
pub mod hip;
pub mod idle;
pub mod paced;
pub mod passes;
pub mod pipeline;
pub mod profile;
pub mod shapes;
pub mod strain;
pub mod token;
pub mod while_loop;
