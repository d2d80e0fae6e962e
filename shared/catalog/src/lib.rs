//! The table of `settle`'s Lambda functions, and the table of its guardrail parameters.
//!
//! A function reads its own row when it starts. `cargo xtask codegen` writes the repeated parts of `infra/` from both
//! tables, so run it after changing either.

mod function;
mod guardrails;
mod permission;
mod table;

pub use function::{Function, Program, Service, SharedPolicy};
pub use guardrails::{Constraint, Enforcer, GUARDRAILS, Guardrail, Parameter, variable_for};
pub use permission::{Condition, Entity, Permission, Resource};
pub use table::functions;
