//! Tools for the files in `infra/`. Nothing here is deployed.

pub mod codegen;
pub mod yaml;
