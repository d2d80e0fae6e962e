//! What a door asks for.

use serde::Serialize;
use settle_spec::{Address, Spec};

use crate::{
    model::{Action, Door, Generation, Holding, Revision, StackCall, Time},
    ports::Expect,
};

#[derive(Clone, Debug)]
pub struct Request {
    pub deployment: String,
    pub order: Order,
    pub door: Door,
    pub requested_by: String,
    pub idempotency_key: Option<String>,
    pub sequence: Option<i64>,
    /// An event's own time. Without a `sequence`, an event older than the last one accepted is refused.
    pub sent_at: Option<Time>,
    /// Run only if the plan has this digest.
    pub expect: Option<String>,
}

impl Request {
    pub fn new(deployment: impl Into<String>, order: Order, door: Door, requested_by: impl Into<String>) -> Self {
        Self {
            deployment: deployment.into(),
            order,
            door,
            requested_by: requested_by.into(),
            idempotency_key: None,
            sequence: None,
            sent_at: None,
            expect: None,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub enum Order {
    Apply(Box<Spec>),
    Destroy,
    Retire,
    /// `force` releases a deployment even from the stack that owns it.
    Release {
        force: bool,
    },
}

impl Order {
    pub(crate) fn action(&self) -> Action {
        match self {
            Self::Apply(_) => Action::Apply,
            Self::Destroy => Action::Destroy,
            Self::Retire => Action::Retire,
            Self::Release { .. } => Action::Release,
        }
    }
}

/// What a door may add to a request to apply.
#[derive(Clone, Debug, Default)]
pub struct ApplyOptions {
    pub skip_bake: bool,
    /// Where the order's spec is from, if it is a stored one. To apply the committed spec again is a repair.
    pub stored: Option<Revision>,
    /// Turns `hold` on or off, from this run's commit on. `None` leaves it as it is.
    pub hold: Option<bool>,
}

impl ApplyOptions {
    pub(super) fn is_repair(&self) -> bool {
        self.stored == Some(Revision::Committed)
    }

    /// A repair must not wait for the alarm that the drift has set off.
    pub(crate) fn skips_bake(&self) -> bool {
        self.skip_bake || self.is_repair()
    }
}

/// What only the core's own callers add to a request.
#[derive(Default)]
pub(crate) struct Extras {
    pub stack: Option<StackCall>,
    pub strays: Vec<Holding>,
    /// What a release is to forget, if not the whole deployment.
    pub resources: Vec<Address>,
    /// The request holds only while the deployment's record is as it was when it was read.
    pub if_unchanged: Option<Expect>,
    pub options: ApplyOptions,
    pub retires_only_due: bool,
    pub retires_through: Option<Generation>,
}
