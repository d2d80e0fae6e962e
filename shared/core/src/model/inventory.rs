//! What a deployment owns or has changed, as last written.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use settle_spec::{Address, Lifecycle, Spec, Tags};

use super::{
    api::{Named, Outputs},
    association::HeldAssociation,
    attachment::HeldAttachment,
    entity::{EntityType, HeldEntity},
    function::HeldFunction,
    grant::HeldGrant,
    instance::HeldInstance,
    limits::RECENT,
    op::Op,
    policy::HeldPolicy,
    profile::HeldProfile,
    role::HeldRole,
    tags::TOKEN_TAG,
    target::Target,
    time::Time,
};
use HeldResource::*;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Inventory {
    /// The spec that was last committed.
    pub spec: Option<Spec>,
    /// The one before, while a stack may still return to it.
    pub previous_spec: Option<Spec>,
    pub holdings: Vec<Holding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holding {
    /// Identifies the holding. The plan that first held it chose it, and it never changes.
    pub token: String,
    pub address: Address,
    pub standing: Standing,
    pub lifecycle: Lifecycle,
    pub written_at: Option<Time>,
    #[serde(rename = "thing")]
    pub held: HeldResource,
    /// What a stuck rollback of its adoption has left to undo, in order. The next run does it.
    #[serde(rename = "giveBack", default, skip_serializing_if = "Vec::is_empty")]
    pub pending_undos: Vec<Op>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    Live,
    /// It was replaced, and stays in place until `settle retire` or the stack removes it.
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
    Grant(HeldGrant),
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

impl Inventory {
    pub fn holds(&self, token: &str) -> bool {
        self.holdings.iter().any(|holding| holding.token == token)
    }

    pub fn outputs(&self) -> Outputs {
        let mut outputs = Outputs::default();
        // A group with a count of zero has an entry too.
        for key in self.spec.iter().flat_map(|spec| spec.instances.keys()) {
            outputs.instances.entry(key.clone()).or_default();
        }
        let mut live: Vec<_> = self.holdings.iter().filter(|holding| holding.is_live()).collect();
        live.sort_by_key(|holding| holding.instance().map(|instance| instance.index));
        for holding in live {
            let key = holding.address.key.clone();
            let (section, entity) = match &holding.held {
                Policy(policy) => (&mut outputs.policies, &policy.entity),
                Role(role) => (&mut outputs.roles, &role.entity),
                Profile(profile) => (&mut outputs.instance_profiles, &profile.entity),
                Instance(instance) => {
                    let fleet = outputs.instances.entry(key).or_default();
                    fleet.ids.extend(instance.id.clone());
                    fleet.private_ips.extend(instance.private_ip.clone());
                    continue;
                }
                Function(_) | Attachment(_) | Association(_) | Grant(_) => continue,
            };
            section.insert(key, Named { name: entity.name().into(), arn: entity.arn.clone() });
        }
        outputs
    }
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
        association: Association HeldAssociation, grant: Grant HeldGrant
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

    pub fn typed_entity(&self) -> Option<(EntityType, &HeldEntity)> {
        match &self.held {
            Policy(policy) => Some((EntityType::Policy, &policy.entity)),
            Role(role) => Some((EntityType::Role, &role.entity)),
            Profile(profile) => Some((EntityType::Profile, &profile.entity)),
            Instance(_) | Function(_) | Attachment(_) | Association(_) | Grant(_) => None,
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
            Function(_) | Association(_) => Ownership::Exclusive,
            Attachment(_) | Grant(_) => Ownership::Shared,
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
        }
    }

    /// The ARNs of what must stay for as long as this does, once this has left the spec.
    pub fn needs(&self) -> Vec<&String> {
        match &self.held {
            Role(role) => role.policies.iter().collect(),
            Profile(profile) => vec![&profile.role],
            Instance(instance) => instance.profile.iter().collect(),
            Policy(_) | Function(_) | Attachment(_) | Association(_) | Grant(_) => Vec::new(),
        }
    }

    /// The ARN of the role that it gives access to, if it is a grant. A grant stays for as long as its role does.
    pub fn grantee(&self) -> Option<&String> {
        match &self.held {
            Grant(grant) => Some(&grant.role),
            Policy(_) | Role(_) | Profile(_) | Instance(_) | Function(_) | Attachment(_) | Association(_) => None,
        }
    }

    /// Whether a plan has moved something off it, and the clock of its drain has not been started.
    pub fn awaits_drain(&self) -> bool {
        self.written_at.is_none() && self.role().is_some_and(|role| role.drain > 0)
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
            Profile(_) | Function(_) | Attachment(_) | Association(_) | Grant(_) => {}
        }
    }

    /// Remembers what a run that was rolled back may have left on it, so that a later run can remove that.
    /// `attempted` is what the run meant it to become. `is_stuck` says that an undo on it did not finish.
    pub fn remember_leftovers(&mut self, attempted: &Holding, is_stuck: bool) {
        let keep_tags = |known: &mut Tags, attempted: &Tags| {
            for (key, value) in attempted.iter().filter(|_| is_stuck) {
                known.entry(key.clone()).or_insert_with(|| value.clone());
            }
        };
        match (&mut self.held, &attempted.held) {
            (Policy(known), Policy(attempted)) => keep_tags(&mut known.entity.tags, &attempted.entity.tags),
            (Profile(known), Profile(attempted)) => keep_tags(&mut known.entity.tags, &attempted.entity.tags),
            (Instance(known), Instance(attempted)) => keep_tags(&mut known.tags, &attempted.tags),
            (Role(known), Role(attempted)) => {
                keep_tags(&mut known.entity.tags, &attempted.entity.tags);
                known.functions.extend(attempted.functions.clone());
                if is_stuck {
                    known.former_inline_policies.extend(attempted.inline_policies.keys().cloned());
                }
            }
            (Function(known), Function(attempted)) if is_stuck => known.aliases.extend(attempted.aliases.clone()),
            (Policy(_) | Profile(_) | Instance(_) | Role(_) | Function(_), _) => {}
            (Attachment(_) | Association(_) | Grant(_), _) => {}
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
