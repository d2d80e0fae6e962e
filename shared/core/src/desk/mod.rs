//! The front desk: every door's request is accepted here, once, in one transaction.

mod accept;
mod admission;
mod cancel;
mod lookup;
mod placement;
mod queue;
mod receipt;
mod request;

pub(crate) use self::{
    accept::{accept, check},
    cancel::stop_run,
    lookup::{find_deployment, find_run},
    placement::scope_of,
    request::Extras,
};
pub use self::{
    accept::{context, release_resources, retire_through, submit, submit_with},
    cancel::cancel,
    request::{ApplyOptions, Order, Request},
};
