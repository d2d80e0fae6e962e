//! The planner: a pure function of the spec, the inventory and what AWS shows.
//!
//! Apply, destroy (the empty spec), retire and drift (a plan that is not empty) all use it. Each section's module
//! adds its steps to one [`Draft`], dependencies first, and whatever no section claims is retired.

mod removal;
mod retirement;

use std::collections::BTreeSet;

use crate::kinds::{
    association::plan as associations, attachment::plan as attachments, function::plan as functions,
    grant::plan as grants, instance::plan as instances, policy::plan as policies, profile::plan as profiles,
    role::plan as roles,
};
use crate::toolkit::{Draft, identity};
use settle_spec::{Entity, Naming, Options, Problem, Spec};

use crate::{
    Env, Fault, Installation, Kind, Time,
    api::Action,
    inventory::{Holding, Inventory},
    observe::Observed,
    plan::Plan,
    store::Deployment,
    target::Target,
};

pub struct Scene<'a> {
    pub installation: &'a Installation,
    pub deployment: &'a str,
    pub seed: &'a str,
    pub now: Time,
    pub unsettled_since: Option<Time>,
    pub goal: Goal,
    /// Empty unless the goal is to apply it.
    pub spec: &'a Spec,
    pub options: Options,
    pub holdings: &'a [Holding],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// When a stack decides, nothing that its other resources may be using is deleted.
    Apply {
        stack_decides: bool,
    },
    Destroy,
    Retire,
    Sweep,
    Release,
}

/// Why the plan must not run.
pub struct Refusal {
    pub kind: Kind,
    pub problems: Vec<Problem>,
    /// All that is wrong is that something of somebody else's is absent, and it may just be new.
    pub may_appear: bool,
}

/// The plan is whole even when it is refused, so that a drift report can show both.
pub fn plan(scene: &Scene<'_>, observed: &Observed) -> (Plan, Option<Refusal>) {
    let mut draft = Draft::new(scene, observed);
    if scene.goal.converges() {
        identity::choose_all(&mut draft);
        policies::plan(&mut draft);
        roles::plan(&mut draft);
        attachments::plan(&mut draft);
        profiles::plan(&mut draft);
        grants::plan(&mut draft);
        instances::plan(&mut draft);
        associations::plan(&mut draft);
        functions::plan(&mut draft);
        draft.settle_everything();
    }
    retirement::plan(&mut draft);
    draft.finish()
}

/// What no other deployment may manage while this spec does.
pub fn sole_claims(spec: &Spec) -> BTreeSet<Target> {
    let adopted = |entity: &Entity, target: fn(&str) -> Target| match &entity.naming {
        Naming::Fixed(name) if entity.adopt => Some(target(name)),
        _ => None,
    };
    let instances = spec.associations.values().flat_map(|association| &association.instance_ids);
    (spec.functions.values().map(|function| Target::function(&function.function_name)))
        .chain(instances.map(|id| Target::instance(id)))
        .chain(spec.roles.values().filter_map(|role| adopted(&role.entity, Target::role)))
        .chain(spec.policies.values().filter_map(|policy| adopted(&policy.entity, Target::policy)))
        .chain(spec.instance_profiles.values().filter_map(|profile| adopted(&profile.entity, Target::profile)))
        .collect()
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
        // A destroy drains and settles as the spec that it removes asked.
        let options_from = inventory.spec.as_ref().filter(|_| !matches!(goal, Goal::Apply { .. })).unwrap_or(spec);
        let (options, holdings) = (options_from.options.clone(), &inventory.holdings);
        let (installation, now, unsettled_since) = (&*env.installation, env.now(), deployment.unsettled_since);
        Self {
            installation,
            deployment: name,
            seed: &deployment.seed,
            now,
            unsettled_since,
            goal,
            spec,
            options,
            holdings,
        }
    }

    /// Whether the deployment already has this policy on something, so that it need not be looked up.
    pub fn has_attached(&self, policy: &str) -> bool {
        self.holdings.iter().any(|holding| {
            holding.role().is_some_and(|role| role.policies.contains(policy))
                || holding.attachment().is_some_and(|attachment| attachment.policy == policy)
        })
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

    /// Whether live resources are brought in line with the spec.
    pub fn converges(self) -> bool {
        matches!(self, Self::Apply { .. } | Self::Destroy)
    }
}

impl Refusal {
    pub fn fault(self) -> Fault {
        self.kind.of_problems(self.problems)
    }
}
