//! One module for each table.

pub mod amd;
pub mod build;
pub mod cg;
pub mod hip;
pub mod idle;
pub mod pipeline;
pub mod profile;
pub mod shapes;
pub mod strain;
pub mod while_loop;
