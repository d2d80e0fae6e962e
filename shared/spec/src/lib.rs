//! The spec: reading, checking and comparing. No AWS, clock or randomness.

mod address;
mod model;

pub use address::*;
pub use model::*;
