//! The `settle` binary against a scripted API on loopback.

mod access;
mod changing;
mod connecting;
mod each;
mod files;
mod fixtures;
mod following;
mod harness;
mod history;
mod markdown;
mod narrow_terminals;
mod offline;
mod public_paths;
mod reading;
mod showing;
