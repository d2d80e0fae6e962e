//! What the kinds share.

pub mod attempt;
pub mod diagnosis;
pub mod draft;
pub mod entities;
pub mod field;
pub mod identity;
pub mod references;

pub use attempt::{Attempt, Halt, Patience, Pause, StepResult};
pub use draft::Draft;
