//! Which roles, profiles and policies a deployment uses without owning them.
//!
//! The two matches here name every kind and every op, so a new one does not compile until it says what it uses.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use settle_spec::{Address, PrincipalKind, Seconds};

use super::{
    holding::{HeldResource::*, Holding},
    op::Op,
    target::Target,
    time::Time,
};

/// How one deployment uses one role, profile or policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Use {
    /// The resources that use it, or that a run under way may put on it.
    pub users: BTreeSet<Address>,
    /// The resources that go back to it when they leave the spec.
    pub to_put_back: BTreeSet<Address>,
    /// The deployment's functions that may have a version on the role. Only Lambda can say whether one is in use.
    pub functions: BTreeSet<String>,
    /// The same, for functions that have left the deployment.
    pub former_functions: BTreeSet<String>,
    /// In a plan: for how long after the run invocations may still be running on the role.
    pub drain: Seconds,
    /// In the index: when that time is over.
    pub drained_at: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Uses(pub BTreeMap<Target, Use>);

impl Use {
    /// Whether a resource that the deployment still manages depends on it, or may.
    pub fn is_current(&self) -> bool {
        !self.users.is_empty() || !self.to_put_back.is_empty() || !self.functions.is_empty()
    }
}

impl Uses {
    pub fn of_holdings(holdings: &[Holding]) -> Self {
        let mut uses = Self::default();
        for holding in holdings {
            uses.add_holding(holding);
        }
        uses.without_owned(holdings)
    }

    /// What is left of these uses when a run ends with `holdings`. `planned` has its drains, and `drains_from`
    /// is its end, if it wrote anything.
    pub fn after_run(&self, planned: &Self, holdings: &[Holding], drains_from: Option<Time>, now: Time) -> Self {
        let held: BTreeSet<_> = holdings.iter().filter_map(Holding::function).map(|held| &held.name).collect();
        let mut left = Self::of_holdings(holdings);
        for (target, earlier) in &self.0 {
            let drain = planned.0.get(target).map(|planned| planned.drain).filter(|drain| *drain > 0);
            let drained_at = drains_from.zip(drain).map(|(from, drain)| from.plus(drain));
            let next = left.on(target.clone());
            next.drained_at = earlier.drained_at.max(drained_at).filter(|at| now < *at);
            for function in earlier.functions.union(&earlier.former_functions) {
                let list = if held.contains(function) { &mut next.functions } else { &mut next.former_functions };
                list.insert(function.clone());
            }
        }
        left.0.retain(|_, it| *it != Use::default());
        left
    }

    pub fn add(&mut self, more: &Self) {
        for (target, more) in &more.0 {
            let known = self.on(target.clone());
            known.users.extend(more.users.iter().cloned());
            known.to_put_back.extend(more.to_put_back.iter().cloned());
            known.functions.extend(more.functions.iter().cloned());
            known.drained_at = known.drained_at.max(more.drained_at);
        }
    }

    pub fn on(&mut self, target: Target) -> &mut Use {
        self.0.entry(target).or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A deployment's own plans keep track of what it owns, and nobody can delete AWS's policies.
    pub fn without_owned(mut self, holdings: &[Holding]) -> Self {
        for holding in holdings.iter().filter(|holding| holding.entity().is_some()) {
            self.0.remove(&holding.target());
        }
        self.0.retain(|target, _| !target.is_aws_policy());
        self
    }

    pub fn add_user(&mut self, user: &Address, targets: impl IntoIterator<Item = Target>) {
        for target in targets {
            self.on(target).users.insert(user.clone());
        }
    }

    fn add_holding(&mut self, holding: &Holding) {
        let address = &holding.address;
        let (used, to_put_back) = match &holding.held {
            Role(role) => (role.policies.iter().map(|arn| Target::policy(arn)).collect(), Vec::new()),
            Profile(profile) => (vec![Target::role(&profile.role)], Vec::new()),
            Instance(instance) => (instance.profile.iter().map(|arn| Target::profile(arn)).collect(), Vec::new()),
            Function(function) => {
                for role in function.earlier_roles.iter().chain([&function.role, &function.first_role]) {
                    self.on(Target::role(role)).functions.insert(function.name.clone());
                }
                (vec![Target::role(&function.role)], vec![Target::role(&function.first_role)])
            }
            Attachment(attachment) => {
                let role = (attachment.principal.kind == PrincipalKind::Role).then(|| holding.target());
                (role.into_iter().chain([Target::policy(&attachment.policy)]).collect(), Vec::new())
            }
            Association(association) => {
                let first = association.first_profile.as_deref().map(Target::profile);
                (vec![Target::profile(&association.profile)], Vec::from_iter(first))
            }
            Service(service) => {
                let given = || service.roles.values();
                let first = given().filter_map(|given| given.first_role.as_deref()).map(Target::role);
                (given().map(|given| Target::role(&given.role)).collect(), first.collect())
            }
            Group(group) => {
                let given = group.attempted_profiles.iter().chain([&group.profile]).map(|arn| Target::profile(arn));
                (given.collect(), Vec::from_iter(group.first_profile.as_deref().map(Target::profile)))
            }
            // A grant to a deleted role allows nothing, and nothing runs on it.
            Policy(_) | Grant(_) | QueueGrant(_) | TopicGrant(_) | KeyGrant(_) => (Vec::new(), Vec::new()),
        };
        self.add_user(address, used);
        self.add_user(address, holding.pending_undos.iter().chain(holding.possible_ops()).flat_map(Op::uses));
        for target in to_put_back {
            self.on(target).to_put_back.insert(address.clone());
        }
    }
}

impl Holding {
    /// Whether it is on the role, profile or policy, or a stuck run may have left it there.
    pub fn may_use(&self, target: &Target) -> bool {
        let mut uses = Uses::default();
        uses.add_holding(self);
        uses.0.get(target).is_some_and(|it| !it.users.is_empty())
    }
}

impl Op {
    /// The roles, profiles and policies that it puts something on. A launch's profile is in its holding.
    pub fn uses(&self) -> Vec<Target> {
        match self {
            Self::Attach(attach) => vec![Target::policy(&attach.policy)],
            Self::AddRoleToProfile { role, .. } | Self::SwitchRole { to: role, .. } | Self::Publish { role, .. } => {
                vec![Target::role(role)]
            }
            Self::Associate { profile, .. } | Self::ConfirmInstances { profile, .. } => {
                Vec::from_iter(profile.as_deref().map(Target::profile))
            }
            Self::RollOut { change, .. } | Self::RegisterRevision(change) => {
                change.new_roles().map(|role| Target::role(role)).collect()
            }
            Self::SwitchTemplate(op) => Vec::from_iter(op.profile.to.as_deref().map(Target::profile)),
            Self::MoveMembers(op) => {
                op.exceptions.values().chain([&op.profile]).flatten().map(|arn| Target::profile(arn)).collect()
            }
            Self::CreateRole { .. }
            | Self::SetTrust { .. }
            | Self::SetRoleDetails { .. }
            | Self::SetBoundary { .. }
            | Self::DeleteRole { .. }
            | Self::PutInlinePolicy { .. }
            | Self::DeleteInlinePolicy { .. }
            | Self::Retag { .. }
            | Self::CreatePolicy { .. }
            | Self::PutPolicyDocument { .. }
            | Self::RestorePolicyVersion { .. }
            | Self::PrunePolicyVersions { .. }
            | Self::DeletePolicy { .. }
            | Self::Detach(_)
            | Self::CreateProfile { .. }
            | Self::RemoveRoleFromProfile { .. }
            | Self::DeleteProfile { .. }
            | Self::Launch(_)
            | Self::SetSecurityGroups { .. }
            | Self::SetMetadataOptions { .. }
            | Self::RetagInstance { .. }
            | Self::Terminate { .. }
            | Self::Unpublish { .. }
            | Self::Check { .. }
            | Self::MoveAlias { .. }
            | Self::SetGrant { .. }
            | Self::SetQueueGrant { .. }
            | Self::SetTopicGrant { .. }
            | Self::CreateKeyGrant(_)
            | Self::RevokeKeyGrant(_)
            | Self::DeregisterRevision(_)
            | Self::ConfirmProfileUnused { .. }
            | Self::ConfirmRoleUnused { .. } => Vec::new(),
        }
    }
}
