//! One module for each table.

pub mod amd;
pub mod build;
pub mod cg;
pub mod idle;
pub mod profile;
pub mod shapes;
pub mod while_loop;
