//! The functions that wake on a schedule or on AWS's own events.

pub mod drift;
pub mod reaper;

mod cloudtrail;
