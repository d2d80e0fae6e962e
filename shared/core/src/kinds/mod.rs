//! One folder for each kind of resource.

pub mod association;
pub mod attachment;
pub mod dispatch;
pub mod function;
pub mod grant;
pub mod instance;
pub mod policy;
pub mod profile;
pub mod role;
pub mod usage;
