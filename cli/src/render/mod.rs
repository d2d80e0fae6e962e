//! Output for people. All text is escaped on its way out, so that it cannot control the terminal.

mod access;
mod diff;
mod escape;
mod fault;
mod fields;
mod lists;
mod live;
mod plan;
mod problems;
mod run;
mod sheet;
mod timeline;
mod words;

pub use access::answer;
pub use escape::{json, printable};
pub use fault::failure;
pub use lists::{deployment_notes, deployments, info, runs};
pub use live::{board, changes_since, resources};
pub use plan::{drift, plan};
pub use problems::warnings_in_source;
pub use run::{errors_and_rollback, outcome, status};
pub use sheet::{Screen, Sheet, Tone};
pub use words::count;
