//! What the kinds are written with: the traits that they implement, and their shared parts for reading, planning
//! and performing steps.

pub mod attachment_claims;
pub mod entity_steps;
pub mod identity;

mod attempt;
mod concurrency;
mod diagnosis;
mod draft;
mod entity_plan;
mod field;
mod grants;
mod leaving;
mod obstacle;
mod reader;
mod references;
mod removal;
mod removal_check;
mod scene;
mod traits;

pub use self::{
    attempt::*, diagnosis::*, draft::*, field::*, grants::*, obstacle::*, reader::*, references::*, removal::*,
    removal_check::*, scene::*, traits::*,
};
pub use concurrency::side_by_side;
