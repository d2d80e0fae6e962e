//! The three ways in. A door translates; the core's front desk decides.

pub mod cloudformation;
pub mod events;
pub mod http;

mod reply_url;
