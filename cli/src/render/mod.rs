//! What people read. Every piece of text passes through [`Screen::paint`] or its like, which disarms it.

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

pub use escape::json;
pub use fault::failure;
pub use lists::{deployment_notes, deployments, info, runs};
pub use live::{board, news, resources};
pub use plan::{drift, plan};
pub use run::{outcome, status, trouble};
pub use sheet::{Screen, Sheet, Tone};
pub use words::count;
