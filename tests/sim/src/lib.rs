//! The real core and the real state machine, on a virtual clock, against an AWS in memory.
//!
//! [`simulate`] runs a story and checks the seven promises throughout. [`run_seed`] is a random story with random
//! faults; `settle-soak --seed N` replays one and prints what happened.

pub mod account;
pub mod aws;
pub mod many_accounts;
pub mod scale;

mod aftermath;
mod client;
mod conditions;
mod faults;
mod machine;
mod members;
mod outsiders;
mod ports;
mod process;
mod promises;
mod sabotage;
mod scenario;
mod shape;
mod world;

pub use faults::{Mishap, RateLimits, Rule, SERVICES};
pub use members::{AccountState, Trouble};
pub use process::{Actor, RunKey};
pub use sabotage::Sabotage;
pub use scenario::{Tally, run_seed};
pub use shape::{GENES, Shape};
pub use world::{Broken, Sim, Usage, World, simulate, sleep};
