//! What a role's policies and boundary allow. No AWS, clock or randomness.
//!
//! [`Permissions`] holds one role's documents, which become `rules` once a [`Context`] is known. `evaluate` judges one
//! request by them. `solver` finds all requests that some rules allow and others deny, and everything else is a
//! question to it: assertions (`question`), gains and losses (`diff`, `trust`) and `findings`.

mod actions;
mod assertions;
mod boundary;
mod budget;
mod catalogue;
mod condition;
mod context;
mod diff;
mod evaluate;
mod findings;
mod offline;
mod pattern;
mod permissions;
mod question;
mod review;
mod rules;
mod search;
mod solver;
mod spelling;
mod summary;
mod trust;

pub use boundary::{default_boundary, way_past_boundary};
pub use budget::NotCompared;
pub use catalogue::{CATALOGUE_RELEASE, Level};
pub use context::Context;
pub use diff::AccessChange;
pub use evaluate::{Answer, Decision};
pub use offline::{Assertions, Offline};
pub use permissions::{Layer, Permissions};
pub use question::{Quantifier, Question};
pub use review::Review;
pub use solver::Solver;
pub use summary::Permission;
pub use trust::Trusted;
