//! What stands in the way of a removal, and how a person gets it out of the way.

use settle_spec::Seconds;

use super::attempt::{Halt, Pause};
use crate::model::{Kind, SHORT_GRACE, Time};

/// A fault has room for no more.
const MAX_WAYS_OUT: usize = 3;

pub struct Obstacle {
    /// Such as "the instance i-0123".
    what: String,
    /// A sentence.
    way_out: String,
    /// How long it may take to go away by itself.
    grace: Seconds,
    may_be_stale_until: Option<Time>,
    /// It is a resource in another deployment's spec. That deployment would undo a change by hand.
    is_in_a_spec: bool,
}

impl Obstacle {
    pub fn new(what: String, way_out: String) -> Self {
        Self { what, way_out, grace: SHORT_GRACE, may_be_stale_until: None, is_in_a_spec: false }
    }

    pub fn in_region(self, region: &str) -> Self {
        Self { what: format!("{} in {region}", self.what), ..self }
    }

    pub fn in_a_spec(self) -> Self {
        Self { is_in_a_spec: true, ..self }
    }

    pub fn with_grace(self, grace: Seconds) -> Self {
        Self { grace, ..self }
    }

    /// For something that a run has just removed, and that reads may show until then.
    pub fn may_be_stale_until(self, until: Option<Time>) -> Self {
        Self { may_be_stale_until: until, ..self }
    }
}

/// A read may be stale and a user may be on its way out, so the step fails only if they are there after a grace period.
/// With no obstacles, it waits until the deadline.
pub fn blocked_by(arn: &str, obstacles: &[Obstacle], pause: Pause) -> Halt {
    // The step can fail as soon as one of them is certain.
    let Some(certain_at) = obstacles.iter().map(|obstacle| obstacle.may_be_stale_until).min() else {
        return pause.into();
    };
    let grace = obstacles.iter().map(|obstacle| obstacle.grace).max().unwrap_or(SHORT_GRACE);
    let what: Vec<_> = obstacles.iter().map(|obstacle| obstacle.what.as_str()).collect();
    let fault = Kind::Conflict.fault(format!("{arn} was not deleted, because of {}", what.join(", ")));

    let has_spec = obstacles.iter().any(|obstacle| obstacle.is_in_a_spec);
    let advised = obstacles.iter().filter(|obstacle| obstacle.is_in_a_spec || !has_spec);
    let mut hint: Vec<_> = advised.map(|obstacle| obstacle.way_out.as_str()).take(MAX_WAYS_OUT).collect();
    hint.push("Then run this again.");
    pause.then_fail(grace, fault.hint(hint.join(" "))).lasting_until(certain_at).into()
}
