//! The end-to-end tests, a module for each topic. They are one binary so that the SDK is linked once and one sandbox
//! serves them all. `settle_e2e` explains how to write one.

mod proxy_bites;
mod proxy_rules;
mod proxy_scripts;
mod sandbox;
