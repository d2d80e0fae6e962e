//! The simulation's tests. Every one of them also has the seven promises checked throughout.

mod changes;
mod every_call;
mod excuses;
mod functions;
mod giving_up;
mod golden;
mod limits;
mod recovery;
mod seeds;
mod shared_accounts;
mod support;
mod true_errors;
mod waits;
