//! `--each`: one spec, and a deployment for each of many targets.

mod applying;
mod folding;
mod planning;
mod targets;

pub use self::{
    applying::apply,
    planning::{Job, plan},
};
