//! Plain data and the rules on it. Nothing here does I/O.

pub mod api;
pub mod digest;
pub mod fault;
pub mod inventory;
pub mod limits;
pub mod op;
pub mod plan;
pub mod protocol;
pub mod target;
pub mod time;
