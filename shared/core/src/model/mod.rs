//! Plain data and the rules on it. Nothing here does I/O.
//!
//! The layers above import all of it from here. Each kind's stored types have a file named after the kind.

pub mod api;
pub mod aws;
pub mod limits;
pub mod protocol;

mod association;
mod attachment;
mod blob;
mod correction;
mod deployment;
mod digest;
mod entity;
mod error;
mod fault;
mod format;
mod function;
mod grant;
mod group;
mod holding;
mod instance;
mod inventory;
mod journal;
mod key_grant;
mod observed;
mod op;
mod plan;
mod policy;
mod profile;
mod role;
mod run;
mod scope;
mod service;
mod settings;
mod stack;
mod tags;
mod target;
mod time;
mod uses;
mod wait;
mod watch;

pub use self::{
    api::*, association::*, attachment::*, aws::*, blob::*, deployment::*, digest::*, entity::*, error::*, fault::*,
    format::*, function::*, grant::*, group::*, holding::*, instance::*, inventory::*, journal::*, key_grant::*,
    limits::*, observed::*, op::*, plan::*, policy::*, profile::*, protocol::*, role::*, run::*, scope::*, service::*,
    settings::*, stack::*, tags::*, target::*, time::*, uses::*, wait::*, watch::*,
};
