//! The cap on work. Comparing policies is hard in general, so one that is built to be costly must not hold up a plan.

use std::{cell::Cell, fmt};

/// A step is about one comparison of two patterns, or one character of a search.
pub const STEPS_PER_CHECK: usize = 30_000_000;
/// For all the checks of one spec together.
pub const STEPS_PER_SPEC: usize = 300_000_000;

/// Why there is no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotCompared {
    TooCostly,
    /// The name of the policy.
    Unread(String),
}

pub type Checked<T> = Result<T, NotCompared>;

pub struct Budget {
    for_check: Cell<usize>,
    for_spec: Cell<usize>,
}

impl Budget {
    pub fn new() -> Self {
        Self { for_check: Cell::new(STEPS_PER_CHECK), for_spec: Cell::new(STEPS_PER_SPEC) }
    }

    pub fn begin_check(&self) {
        self.for_check.set(STEPS_PER_CHECK);
    }

    pub fn spend(&self, steps: usize) -> Checked<()> {
        for left in [&self.for_check, &self.for_spec] {
            left.set(left.get().saturating_sub(steps));
            if left.get() == 0 {
                return Err(NotCompared::TooCostly);
            }
        }
        Ok(())
    }
}

impl fmt::Display for NotCompared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooCostly => f.write_str("the policies have more overlapping patterns than settle works through"),
            Self::Unread(policy) => write!(f, "{policy} could not be read"),
        }
    }
}
