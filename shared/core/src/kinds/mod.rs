//! One folder for each kind of resource. In each, `observe.rs` reads AWS, `plan.rs` chooses steps, and `steps.rs`
//! performs them. The layers above reach the kinds only through what this file exports.

mod association;
mod attachment;
mod backfill;
mod dispatch;
mod function;
mod grant;
mod group;
mod instance;
mod key_grant;
mod list;
mod policy;
mod profile;
mod role;
mod service;
mod usage;

pub use self::{
    dispatch::*,
    list::*,
    usage::{has_released_user, is_still_used},
};
