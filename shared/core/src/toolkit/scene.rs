//! The inputs of a plan, apart from what AWS shows.

use std::collections::BTreeMap;

use serde::Serialize;
use settle_spec::{Account, Address, Arn, Bake, Guardrails, Options, Spec};

use crate::{
    env::{Env, Installation},
    model::{Action, Deployment, Generation, Holding, Inventory, READ_LAG, Target, Time},
};

/// The address that the inventory had, by the address that the spec has.
pub type Moves = BTreeMap<Address, Address>;

static NO_MOVES: Moves = Moves::new();

pub struct Scene<'a> {
    pub installation: &'a Installation,
    /// Where the deployment's resources are.
    pub account: &'a Account,
    /// That account's.
    pub guardrails: &'a Guardrails,
    pub deployment: &'a str,
    pub seed: &'a str,
    pub now: Time,
    pub unsettled_since: Option<Time>,
    /// Whether reads may still be from before a run undid an adoption.
    pub has_just_undone_adoption: bool,
    pub goal: Goal,
    pub purpose: Purpose,
    /// What a release is to forget, if not everything.
    pub to_release: &'a [Address],
    /// Empty unless the goal is to apply it.
    pub spec: &'a Spec,
    pub committed_spec: Option<&'a Spec>,
    pub options: Options,
    /// Those that have moved are at their new addresses already.
    pub holdings: &'a [Holding],
    pub moves: &'a Moves,
    pub skips_bake: bool,
    /// Whether an apply keeps all that leaves the spec, since the caller's own resources may still use it.
    pub hold: bool,
    /// The last generation that a retire covers, if not all.
    pub retires_through: Option<Generation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// With `stack_decides`, nothing is deleted, because the stack's other resources may still use it.
    Apply {
        stack_decides: bool,
    },
    Destroy,
    Retire,
    /// Retires only what `retire: DURATION` has kept long enough.
    RetireDue,
    Sweep,
    Release,
}

/// What a plan is made for. That decides how much of the roles' access is read and checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Purpose {
    Run,
    Preview,
    Drift,
    /// To say whether a role can do something.
    Question,
}

impl<'a> Scene<'a> {
    pub fn new(
        env: &'a Env,
        name: &'a str,
        deployment: &'a Deployment,
        goal: Goal,
        spec: &'a Spec,
        inventory: &'a Inventory,
    ) -> Self {
        // Only an apply brings options of its own. A destroy drains and settles as the spec that it removes asked.
        let committed = inventory.spec.as_ref().filter(|_| !goal.is_apply());
        Self {
            installation: &env.installation,
            account: env.account(),
            guardrails: env.guardrails(),
            deployment: name,
            seed: &deployment.seed,
            now: env.now(),
            unsettled_since: deployment.unsettled_since,
            has_just_undone_adoption: deployment.adoption_undone_at.is_some_and(|at| env.now() < at.plus(READ_LAG)),
            goal,
            purpose: Purpose::Run,
            to_release: &[],
            spec,
            committed_spec: inventory.spec.as_ref(),
            options: committed.unwrap_or(spec).options.clone(),
            holdings: &inventory.holdings,
            moves: &NO_MOVES,
            skips_bake: false,
            hold: inventory.hold,
            retires_through: None,
        }
    }

    /// The bake that this plan has if it changes anything before its commit.
    pub fn bake(&self) -> Option<&'a Bake> {
        let may_run = matches!(self.purpose, Purpose::Run | Purpose::Preview);
        self.spec.options.bake.as_ref().filter(|_| may_run && !self.skips_bake)
    }

    /// A finding is no drift, unless it would refuse the repair.
    pub fn needs_findings(&self) -> bool {
        self.purpose != Purpose::Drift || self.spec.options.strict
    }

    /// What `pick` finds in the holdings, such as `Holding::role`.
    pub fn held<T: 'a>(&self, pick: fn(&Holding) -> Option<&T>) -> impl Iterator<Item = &'a T> + use<'a, T> {
        self.holdings.iter().filter_map(pick)
    }

    /// The same, but only from holdings that this plan may change. The others need not be read.
    pub fn to_read<T: 'a>(&self, pick: fn(&Holding) -> Option<&T>) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let converges = self.goal.converges();
        self.holdings.iter().filter(move |holding| converges || !holding.is_live()).filter_map(pick)
    }

    /// Whether the deployment already has this policy on something, so that it need not be looked up.
    pub fn has_attached(&self, policy: &str) -> bool {
        self.attached_policies().any(|attached| attached.eq_ignore_ascii_case(policy))
    }

    pub fn attached_policies(&self) -> impl Iterator<Item = &'a String> + use<'a> {
        let of_roles = self.held(Holding::role).flat_map(|role| &role.policies);
        of_roles.chain(self.held(Holding::attachment).map(|attachment| &attachment.policy))
    }

    /// Whether the ARN is of this account. Nothing of another can be looked up.
    pub fn is_local(&self, arn: &str) -> bool {
        Arn::parse(arn).is_some_and(|arn| arn.account == self.account.id)
    }

    /// For a role that may be of another account.
    pub fn role_target(&self, arn: &str) -> Target {
        if self.is_local(arn) { Target::role(arn) } else { Target::role_elsewhere(arn) }
    }
}

impl Goal {
    pub fn new(action: Action, stack_decides: bool) -> Self {
        match action {
            Action::Apply => Self::Apply { stack_decides },
            Action::Destroy => Self::Destroy,
            Action::Retire => Self::Retire,
            Action::Sweep => Self::Sweep,
            Action::Release => Self::Release,
        }
    }

    pub fn is_apply(self) -> bool {
        matches!(self, Self::Apply { .. })
    }

    /// Whether live resources are brought in line with the spec.
    pub fn converges(self) -> bool {
        matches!(self, Self::Apply { .. } | Self::Destroy)
    }
}
