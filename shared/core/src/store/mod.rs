//! Everything in the table. Each record is versioned JSON, changed by compare-and-swap; nothing scans.
//!
//! | partition | sort key | record |
//! |---|---|---|
//! | `deployments` | name | `Deployment`: its lock, its queue, and where its inventory is |
//! | `deployment#NAME` | `run#ID`, `key#HASH`, `blob#NAME#N`, `drift` | runs, idempotency keys, specs, plans, inventories |
//! | `deployment#NAME` | `use#TARGET`, `reads#HASH` | a copy of each [`IndexedUse`], and [`KeptReads`] |
//! | `deployment#NAME#N` | `blob#NAME#N` | the further chunks of large blobs |
//! | `journal#RUN` | `do#N`, `undo#N` | `Entry` |
//! | `target#TARGET` | `lease`, `claimant`, `policy#NAME`, `watch#NAME`, `bucket` | leases, claims, the drift index |
//! | `target#TARGET` | `use#NAME`, `removal#TOKEN`, `removed#PART`, `grant#SID` | who uses it, and who removes it or has |
//! | `installation` | `uses` | how far the deployments of the first release have been indexed |
//! | `line` | time and run | [`Ticket`]: runs that hold their deployment, oldest first |
//! | `line#members` | account, time and run | the same for member accounts |
//! | `installation` | `busy-members` | how many members have a run in that line |
//! | `reminders` | due time and run | [`Reminder`]: what the reaper must do |
//! | `drift` | name | deployments whose drift check is due |
//!
//! Away from home, `TARGET` starts with the member's id, and with the region unless it is in IAM.

mod blob;
mod claims;
#[cfg(test)]
mod format_tests;
mod journal;
mod keys;
mod lease;
mod line;
mod reads;
mod record;
mod reminders;
mod removals;
mod runs;
mod uses;

pub use self::{claims::*, keys::*, lease::*, line::*, reads::*, record::*, reminders::*, removals::*, uses::*};
