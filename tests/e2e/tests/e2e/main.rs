//! The end-to-end tests, a module for each topic. They are one binary so that the SDK is linked once and one sandbox
//! serves them all. `settle_e2e` explains how to write one.

mod access;
mod bakes;
mod convergence;
mod doors;
mod evidence;
mod examples;
mod existing;
mod faults;
mod fleets;
mod function_roles;
mod github_actions;
mod history;
mod https;
mod iam_changes;
mod instance_changes;
mod limits;
mod manual;
mod members;
mod new_roles;
mod one_writer;
mod proxy_bites;
mod proxy_rules;
mod proxy_scripts;
mod removals;
mod requests;
mod rollbacks;
mod sandbox;
mod stored_format;
mod terraform;
mod tutorial;
