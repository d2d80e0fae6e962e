//! The three doors, and what an administrator sees of an installation.

mod cloudformation_requests;
mod cloudformation_stacks;
mod eventbridge;
mod examples;
mod file_forms;
mod guardrails;
mod http;
mod operations;
pub mod support;
