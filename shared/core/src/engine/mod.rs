//! The functions of the state machine. Nothing here names a kind of resource.

mod advance;
mod announce;
mod bake;
mod conclusion;
mod finish;
mod generations;
mod pace;
mod phases;
mod planning;
mod report;
mod retention;
mod retry;
mod schedule;
pub(crate) mod stack_reply;
mod unanswered_create;
mod worker;

pub use self::{advance::advance, finish::finish, planning::plan, worker::work};
pub(crate) use self::{
    announce::announce,
    phases::begin_rollback,
    report::{view, view_without_steps},
};
