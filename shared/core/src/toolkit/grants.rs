//! What grants in a resource's policy and grants on a key have in common.

use settle_spec::{Address, Options, Reference, Seconds};

use super::{draft::Draft, scene::Scene};
use crate::model::{Holding, Kind, Spread, Stage, Step, of_kind};

/// What a run needs besides the wait for a grant, for the steps before and after it.
const OTHER_STEPS: Seconds = 15;

impl Scene<'_> {
    /// A `settle` below the default says that AWS is quick here, and so shortens a service's own delay in proportion.
    pub fn spread(&self, service: &'static str, documented: Seconds) -> Spread {
        let usual = Options::default().settle;
        Spread { seconds: documented * self.options.settle.min(usual) / usual, service }
    }
}

impl Draft<'_> {
    /// Adds the step that makes or changes a grant to `role`. Whatever uses the role then waits for `spread`.
    pub fn add_grant(&mut self, role: &str, step: Step, spread: Option<Spread>) {
        let deadline = self.scene.options.deadline;
        let is_too_long =
            |spread: &Spread| spread.seconds > self.scene.options.settle && spread.seconds + OTHER_STEPS > deadline;
        if let Some(Spread { seconds, service }) = spread.filter(is_too_long) {
            let message = format!("{service} needs {seconds} s to spread this grant, and the deadline is {deadline} s");
            self.refuse(Kind::Invalid, &step.resource, message, "Raise options.deadline.");
        }
        self.add_change(&self.scene.role_target(role), Step { spread, ..step });
    }

    /// Before a bake, what is granted spreads, and then what is revoked does. The deadline must have room for both.
    pub fn require_time_to_revoke(&mut self, revocation: &Step) {
        let Options { deadline, settle, .. } = self.scene.options;
        let Some(Spread { seconds, service }) = revocation.spread.filter(|spread| spread.seconds > settle) else {
            return;
        };
        let granted = self.plan.steps.iter().filter(|step| step.stage == Stage::Make).filter_map(|step| step.spread);
        let total = seconds + granted.map(|spread| spread.seconds).max().unwrap_or(0);
        if total + OTHER_STEPS > deadline {
            let message = format!(
                "{service} needs {seconds} s to spread this removal before the bake. With the wait for what is granted \
                 that is {total} s in all, and the deadline is {deadline} s"
            );
            self.refuse(Kind::Invalid, &revocation.resource, message, "Raise options.deadline, or skip the bake.");
        }
    }

    /// A run that did not succeed may have written the grant without waiting for its service. This one waits instead.
    pub fn await_unsettled_grant(&mut self, address: &Address, holding: &Holding, spread: Spread) {
        let Some((failed_at, role)) = self.scene.unsettled_since.zip(holding.grantee()) else { return };
        let written_at = holding.written_at.unwrap_or(failed_at);
        let seconds = self.scene.now.seconds_until(written_at.plus(spread.seconds));
        if written_at <= failed_at && seconds > 0 {
            let pause = Step::settling_with(address, 0, Some(Spread { seconds, ..spread }));
            self.add_change(&self.scene.role_target(role), Step { not_before: Some(self.scene.now), ..pause });
        }
    }

    /// Whether `wanted` is the key of the role that has replaced the deployment's own role `old`.
    pub fn is_successor(&self, wanted: &Reference, old: &str) -> bool {
        let mut roles = of_kind(self.scene.holdings, Holding::role).filter(|(_, role)| role.entity.arn == old);
        roles.next().is_some_and(|(holding, _)| *wanted == Reference::Key(holding.address.key.clone()))
    }
}

/// The reason of the step that first makes a grant.
pub const GRANTED: &str = "the spec grants it";
