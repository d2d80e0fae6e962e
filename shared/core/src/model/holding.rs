//! One thing that a deployment owns or has changed, and the facts about it that depend on its kind.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use settle_spec::{Account, Address, Lifecycle, Seconds, Tags};

use super::{
    association::HeldAssociation,
    attachment::HeldAttachment,
    aws::ServiceName,
    entity::{EntityType, HeldEntity},
    function::HeldFunction,
    grant::HeldGrant,
    group::HeldGroup,
    instance::HeldInstance,
    key_grant::HeldKeyGrant,
    limits::RECENT,
    op::Op,
    policy::HeldPolicy,
    profile::HeldProfile,
    role::HeldRole,
    service::HeldService,
    tags::TOKEN_TAG,
    target::Target,
    time::Time,
};
use HeldResource::*;

/// Numbers the commits that have kept something under `hold`.
pub type Generation = u32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holding {
    /// Identifies the holding. The plan that first held it chose it, and it never changes.
    pub token: String,
    pub address: Address,
    pub standing: Standing,
    pub lifecycle: Lifecycle,
    /// When a run last wrote to it. A drain, and the time in which reads may be stale, count from then.
    pub written_at: Option<Time>,
    #[serde(rename = "thing")]
    pub held: HeldResource,
    /// What a stuck rollback of its adoption has left to undo, in order. The next run does it.
    #[serde(rename = "giveBack", default, skip_serializing_if = "Vec::is_empty")]
    pub pending_undos: Vec<Op>,
    /// What a stuck run may have left in force, against what `held` says. A stale read would not show it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub possible_writes: Vec<PossibleWrite>,
    /// The keys that `movedFrom` has taken it from, so that an earlier spec finds it again.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub former_keys: BTreeSet<String>,
    /// Set while `retire: DURATION` keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retention: Option<Retention>,
    /// What was released while it used this role or profile, and so was never taken off it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub released_users: BTreeSet<ReleasedUser>,
    /// Set while `hold` keeps it: the last generation in which it was live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<Generation>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReleasedUser {
    Service(ServiceName),
    Group(String),
}

/// For how long something that was replaced is kept.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Retention {
    /// When it went out of service.
    pub since: Time,
    pub until: Time,
    /// Whether `until` comes from a retirement that was put off, and not from the spec.
    pub is_put_off: bool,
    /// The use of a role that put it off.
    pub last_used: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PossibleWrite {
    pub op: Op,
    pub at: Time,
}

impl PossibleWrite {
    /// Whether reads may not show it yet.
    pub fn is_recent(&self, now: Time) -> bool {
        now < self.at.plus(RECENT)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    /// It is in service.
    Live,
    /// It was replaced, and stays in place until its time is up, or `settle retire` or the stack removes it.
    Kept,
    /// Any run deletes it as soon as it can.
    Retiring,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HeldResource {
    Policy(HeldPolicy),
    Role(HeldRole),
    Profile(HeldProfile),
    Instance(HeldInstance),
    Function(HeldFunction),
    Attachment(HeldAttachment),
    Association(HeldAssociation),
    /// On a bucket.
    Grant(HeldGrant),
    QueueGrant(HeldGrant),
    TopicGrant(HeldGrant),
    KeyGrant(HeldKeyGrant),
    Service(HeldService),
    Group(HeldGroup),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// The deployment made or adopted the resource, and may delete it.
    Owned,
    /// It replaced a setting of somebody else's resource. No other deployment may, and it must put the old one back.
    Exclusive,
    /// It added something to somebody else's resource, as other deployments may too.
    Shared,
}

macro_rules! accessors {
    ($($name:ident: $variant:ident $held:ident),*) => {$(
        pub fn $name(&self) -> Option<&$held> {
            if let $variant(held) = &self.held { Some(held) } else { None }
        }
    )*};
}

impl Holding {
    accessors!(
        policy: Policy HeldPolicy, role: Role HeldRole, profile: Profile HeldProfile, instance: Instance HeldInstance,
        function: Function HeldFunction, attachment: Attachment HeldAttachment,
        association: Association HeldAssociation, grant: Grant HeldGrant, queue_grant: QueueGrant HeldGrant,
        topic_grant: TopicGrant HeldGrant, key_grant: KeyGrant HeldKeyGrant, service: Service HeldService,
        group: Group HeldGroup
    );

    pub fn role_mut(&mut self) -> Option<&mut HeldRole> {
        if let Role(role) = &mut self.held { Some(role) } else { None }
    }

    pub fn is_live(&self) -> bool {
        self.standing == Standing::Live
    }

    /// Whether reads may still show what was there before our last write.
    pub fn is_recent(&self, now: Time) -> bool {
        self.written_at.is_some_and(|at| now < at.plus(RECENT))
    }

    /// Whether a stuck run may have written to it so recently that reads may not show the write.
    pub fn is_in_doubt(&self, now: Time) -> bool {
        self.possible_writes.iter().any(|write| write.is_recent(now))
    }

    /// Whether it counts as in force even if a read misses it.
    pub fn is_presumed_in_force(&self, now: Time) -> bool {
        self.is_recent(now) || (self.is_live() && self.is_in_doubt(now))
    }

    pub fn typed_entity(&self) -> Option<(EntityType, &HeldEntity)> {
        match &self.held {
            Policy(policy) => Some((EntityType::Policy, &policy.entity)),
            Role(role) => Some((EntityType::Role, &role.entity)),
            Profile(profile) => Some((EntityType::Profile, &profile.entity)),
            Instance(_) | Function(_) | Attachment(_) | Association(_) | Service(_) | Group(_) => None,
            Grant(_) | QueueGrant(_) | TopicGrant(_) | KeyGrant(_) => None,
        }
    }

    pub fn entity(&self) -> Option<&HeldEntity> {
        self.typed_entity().map(|(_, entity)| entity)
    }

    pub fn is_adopted(&self) -> bool {
        self.entity().is_some_and(|entity| entity.adopted)
    }

    pub fn ownership(&self) -> Ownership {
        match &self.held {
            Policy(_) | Role(_) | Profile(_) | Instance(_) => Ownership::Owned,
            Function(_) | Association(_) | Service(_) | Group(_) => Ownership::Exclusive,
            Attachment(_) | Grant(_) | QueueGrant(_) | TopicGrant(_) | KeyGrant(_) => Ownership::Shared,
        }
    }

    /// The resource in AWS that it is or has changed.
    pub fn target(&self) -> Target {
        match &self.held {
            Policy(policy) => Target::policy(&policy.entity.arn),
            Role(role) => Target::role(&role.entity.arn),
            Profile(profile) => Target::profile(&profile.entity.arn),
            Instance(instance) => Target::instance(instance.id.as_ref().unwrap_or(&self.token)),
            Function(function) => Target::function(&function.name),
            Attachment(attachment) => Target::principal(&attachment.principal),
            Association(association) => Target::instance(&association.instance_id),
            Grant(grant) => Target::bucket(&grant.host),
            QueueGrant(grant) => Target::queue(&grant.host),
            TopicGrant(grant) => Target::topic(&grant.host),
            KeyGrant(grant) => Target::key(&grant.key),
            Service(held) => Target::service(&held.service),
            Group(group) => Target::auto_scaling_group(&group.name),
        }
    }

    /// The ARNs of what must stay for as long as this does, once this has left the spec.
    pub fn needs(&self) -> Vec<&String> {
        match &self.held {
            Role(role) => role.policies.iter().collect(),
            Profile(_) => self.roles_put_in().into_iter().collect(),
            Instance(instance) => instance.profile.iter().collect(),
            Policy(_) | Function(_) | Attachment(_) | Association(_) | Service(_) | Group(_) => Vec::new(),
            Grant(_) | QueueGrant(_) | TopicGrant(_) | KeyGrant(_) => Vec::new(),
        }
    }

    /// The ARNs of the roles that we may have put in it, if it is a profile. A stuck run may have left another one.
    pub fn roles_put_in(&self) -> BTreeSet<&String> {
        let left = self
            .possible_ops()
            .filter_map(|op| if let Op::AddRoleToProfile { role, .. } = op { Some(role) } else { None });
        self.profile().map(|profile| &profile.role).into_iter().chain(left).collect()
    }

    /// The ARN of the role that it gives access to, if it is a grant. A grant stays for as long as its role does.
    pub fn grantee(&self) -> Option<&String> {
        match &self.held {
            Grant(grant) | QueueGrant(grant) | TopicGrant(grant) => Some(&grant.role),
            KeyGrant(grant) => Some(&grant.role),
            Service(_) | Group(_) => None,
            Policy(_) | Role(_) | Profile(_) | Instance(_) | Function(_) | Attachment(_) | Association(_) => None,
        }
    }

    /// What it allows its grantee, as the statements of a resource policy.
    pub fn granted_statements(&self, account: &Account) -> Vec<Value> {
        match self.grant().or(self.queue_grant()).or(self.topic_grant()) {
            Some(grant) => grant.statements.clone(),
            None => self.key_grant().map(|grant| grant.statements(account)).unwrap_or_default(),
        }
    }

    /// Whether anything can run as it.
    pub fn can_drain(&self) -> bool {
        self.role().is_some()
    }

    /// For how long invocations may go on running on it after they were moved off. Only a role has a drain.
    pub fn drain(&self) -> Seconds {
        self.role().map_or(0, |role| role.drain)
    }

    /// Whether a plan has moved something off it, and the clock of its drain has not been started.
    pub fn awaits_drain(&self) -> bool {
        self.written_at.is_none() && self.drain() > 0
    }

    /// For how much longer invocations may be running on it, if it is a role.
    pub fn drain_left(&self, now: Time) -> Seconds {
        self.written_at.zip(self.role()).map_or(0, |(at, role)| now.seconds_until(at.plus(role.drain)))
    }

    /// Whether `settle release --resource` can forget it. What the spec owns leaves through `retain` instead.
    pub fn can_be_released_alone(&self) -> bool {
        self.ownership() != Ownership::Owned || !self.is_live()
    }

    pub fn possible_ops(&self) -> impl Iterator<Item = &Op> {
        self.possible_writes.iter().map(|write| &write.op)
    }

    pub fn note_possible_write(&mut self, op: &Op, at: Time) {
        self.possible_writes.retain(|earlier| earlier.op != *op);
        self.possible_writes.push(PossibleWrite { op: op.clone(), at });
    }

    /// Remembers which of the `released` consumers may still use it, if it is a role or a profile.
    pub fn record_release_of(&mut self, released: &[&Self]) {
        let target = self.target();
        for user in released.iter().filter(|user| user.may_use(&target)) {
            self.released_users.extend(user.service().map(|held| ReleasedUser::Service(held.service.clone())));
            self.released_users.extend(user.group().map(|held| ReleasedUser::Group(held.name.clone())));
        }
        if let Role(role) = &mut self.held {
            let functions = released.iter().filter_map(|holding| holding.function()).map(|held| &held.name);
            role.released_functions.extend(functions.filter(|name| role.functions.contains(*name)).cloned());
        }
    }

    /// `recorded`, with the tags that a stuck run may have left and that `wanted` lacks. Those are ours to remove.
    pub fn with_leftover_tags(&self, recorded: &Tags, wanted: &Tags) -> Tags {
        let left = self.possible_ops().filter_map(Op::tags_set).flatten().filter(|(key, _)| !wanted.contains_key(*key));
        left.chain(recorded).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// Forgets what a finished step has removed from it, so that no later run looks for that.
    pub fn record_done(&mut self, op: &Op) {
        if let (Role(role), Op::DeleteInlinePolicy { name, .. }) = (&mut self.held, op) {
            role.inline_policies.remove(name);
            role.former_inline_policies.remove(name);
        }
    }

    pub fn describe(&self) -> String {
        match &self.held {
            Policy(policy) => policy.entity.arn.clone(),
            Role(role) => role.entity.arn.clone(),
            Profile(profile) => profile.entity.arn.clone(),
            Instance(HeldInstance { id: Some(id), .. }) => id.clone(),
            Instance(_) => format!("any instance tagged {TOKEN_TAG}={}", self.token),
            Function(function) => format!("function {} on {}", function.name, function.role),
            Attachment(attachment) => format!("{} on {}", attachment.policy, attachment.principal),
            Association(association) => format!("{} on {}", association.profile, association.instance_id),
            Grant(grant) => format!("the grant to {} in bucket {}", grant.role, grant.host),
            QueueGrant(grant) => format!("the grant to {} in queue {}", grant.role, grant.host),
            TopicGrant(grant) => format!("the grant to {} in topic {}", grant.role, grant.host),
            KeyGrant(grant) => format!("the grant to {} on key {}", grant.role, grant.key),
            Service(held) => {
                let roles: Vec<_> = held.roles.values().map(|given| given.role.as_str()).collect();
                format!("service {} on {}", held.service, roles.join(" and "))
            }
            Group(group) => format!("Auto Scaling group {} on {}", group.name, group.profile),
        }
    }

    /// Records the id or version that AWS answered with.
    pub fn record_id(&mut self, id: String, private_ips: &BTreeMap<String, String>) {
        match &mut self.held {
            Role(role) => role.id = Some(id),
            Policy(policy) => policy.version = id,
            Instance(instance) => {
                instance.private_ip = private_ips.get(&id).cloned();
                instance.id = Some(id);
            }
            KeyGrant(grant) => grant.id = Some(id),
            Profile(_) | Function(_) | Attachment(_) | Association(_) | Service(_) | Group(_) => {}
            Grant(_) | QueueGrant(_) | TopicGrant(_) => {}
        }
    }

    /// Remembers what a run that was rolled back may have left on it, so that a later run can remove that.
    /// `attempted` is what the run meant it to become. `is_stuck` says that an undo on it did not finish.
    pub fn remember_leftovers(&mut self, attempted: &Holding, is_stuck: bool) {
        match (&mut self.held, &attempted.held) {
            (Role(known), Role(attempted)) => {
                known.functions.extend(attempted.functions.clone());
                if is_stuck {
                    known.former_inline_policies.extend(attempted.inline_policies.keys().cloned());
                }
            }
            (Function(known), Function(attempted)) if is_stuck => known.aliases.extend(attempted.aliases.clone()),
            (Service(known), Service(attempted)) if is_stuck => {
                for (field, given) in &attempted.roles {
                    known.roles.entry(*field).or_insert_with(|| given.clone());
                }
            }
            (Group(known), Group(attempted)) if is_stuck => {
                known.attempted_profiles.insert(attempted.profile.clone());
            }
            (Policy(_) | Profile(_) | Instance(_) | Role(_) | Function(_) | Service(_) | Group(_), _) => {}
            (Attachment(_) | Association(_) | Grant(_) | QueueGrant(_) | TopicGrant(_) | KeyGrant(_), _) => {}
        }
    }
}

/// Each holding that `pick` accepts, with what it picked. For example, `of_kind(holdings, Holding::role)`.
pub fn of_kind<'a, T: 'a>(
    holdings: impl IntoIterator<Item = &'a Holding>,
    pick: impl Fn(&'a Holding) -> Option<&'a T>,
) -> impl Iterator<Item = (&'a Holding, &'a T)> {
    holdings.into_iter().filter_map(move |holding| Some((holding, pick(holding)?)))
}
