//! Output for people. All text is escaped on its way out, so that it cannot control the terminal.

mod access;
mod diff;
mod each;
mod escape;
mod fault;
mod fields;
mod import;
mod lists;
mod live;
mod markdown;
mod plan;
mod problems;
mod run;
mod sheet;
mod spec_diff;
mod timeline;
mod words;

pub use access::answer;
pub use each::{AlikePlans, TargetLine, TargetState, alike_plans, failure_of, markdown_plans, target_lines};
pub use escape::{json, printable};
pub use fault::{failure, fault};
pub use import::import;
pub use lists::{deployment_notes, deployments, info, logs, outputs, runs};
pub use live::{board, changes_since, resources};
pub use markdown::plan as markdown_plan;
pub use plan::{drift, plan};
pub use problems::warnings_in_source;
pub use run::{errors_and_rollback, outcome, status};
pub use sheet::{Screen, Sheet, Tone};
pub use spec_diff::{SpecChange, spec_diff};
pub use words::count;
