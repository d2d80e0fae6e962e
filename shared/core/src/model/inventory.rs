//! What a deployment owns or has changed, as last written.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use settle_spec::{Address, Lifecycle, Naming, PolicyDocument, Principal, Seconds, Spec, Tags, name_in_arn};

use crate::{
    Time,
    api::{Named, Outputs},
    limits::RECENT,
    op::Op,
    ports::RoleSettings,
    target::Target,
};

pub const INSTALLATION_TAG: &str = "settle:installation";
pub const DEPLOYMENT_TAG: &str = "settle:deployment";
pub const RESOURCE_TAG: &str = "settle:resource";
/// Holds [`Holding::token`]: the proof that a resource is the very one that we made.
pub const TOKEN_TAG: &str = "settle:token";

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
    /// Chosen by the plan that first held it, and never changed.
    pub token: String,
    pub address: Address,
    pub standing: Standing,
    pub lifecycle: Lifecycle,
    pub written_at: Option<Time>,
    pub thing: Thing,
    /// For an adoption whose rollback stuck: the undos that are left, in order. The next run does them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub give_back: Vec<Op>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    Live,
    /// Replaced, and in place until `retire` or the stack says so.
    Kept,
    /// Any run deletes it as soon as it can.
    Retiring,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Thing {
    Policy(HeldPolicy),
    Role(HeldRole),
    Profile(HeldProfile),
    Instance(HeldInstance),
    Function(HeldFunction),
    Attachment(HeldAttachment),
    Association(HeldAssociation),
    Grant(HeldGrant),
}

/// What roles, policies and profiles have in common. `naming` and `path` are the spec's words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldEntity {
    pub arn: String,
    pub naming: Naming,
    pub path: String,
    pub tags: Tags,
    pub adopted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldPolicy {
    pub entity: HeldEntity,
    pub description: String,
    pub document: PolicyDocument,
    pub version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldRole {
    pub entity: HeldEntity,
    pub id: Option<String>,
    pub settings: RoleSettings,
    pub policies: BTreeSet<String>,
    pub inline_policies: BTreeMap<String, PolicyDocument>,
    /// Names of inline policies that are ours to delete and may still be there.
    pub former_inline_policies: BTreeSet<String>,
    /// Every function that was ever put on it; a version may still be.
    pub functions: BTreeSet<String>,
    /// How long after `written_at` invocations may still be running on it. A plan that moves a function off it
    /// clears `written_at`, for the run's finish to set.
    pub drain: Seconds,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldProfile {
    pub entity: HeldEntity,
    pub role: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldInstance {
    pub index: u32,
    /// `None` when its launch was never answered; then only its token finds it.
    pub id: Option<String>,
    pub private_ip: Option<String>,
    /// The fields that cannot change in place.
    pub shape: BTreeMap<String, Value>,
    pub profile: Option<String>,
    pub security_group_ids: Vec<String>,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldFunction {
    pub name: String,
    pub role: String,
    pub first_role: String,
    /// Every alias that was ever listed.
    pub aliases: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldAttachment {
    pub principal: Principal,
    pub policy: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldAssociation {
    pub instance_id: String,
    pub profile: String,
    pub first_profile: Option<String>,
}

/// One role's statements in a bucket's policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldGrant {
    pub bucket: String,
    pub role: String,
    /// What each statement's `Sid` starts with.
    pub sid: String,
    pub statements: Vec<Value>,
}

impl HeldEntity {
    pub fn name(&self) -> &str {
        name_in_arn(&self.arn)
    }
}

impl HeldGrant {
    pub fn document(&self) -> PolicyDocument {
        document_of(&self.statements)
    }
}

pub fn document_of(statements: &[Value]) -> PolicyDocument {
    PolicyDocument(serde_json::json!({"Version": "2012-10-17", "Statement": statements}))
}

/// A document of just those statements.
pub fn statements_with_sid(policy: &PolicyDocument, sid: &str) -> PolicyDocument {
    document_of(&policy.statements().into_iter().filter(|statement| has_sid(statement, sid)).collect::<Vec<_>>())
}

pub fn has_sid(statement: &Value, sid: &str) -> bool {
    statement["Sid"].as_str().is_some_and(|own| own.starts_with(sid))
}

macro_rules! accessors {
    ($($name:ident: $variant:ident $held:ident),*) => {$(
        pub fn $name(&self) -> Option<&$held> {
            if let Thing::$variant(held) = &self.thing { Some(held) } else { None }
        }
    )*};
}

impl Thing {
    pub fn tags_mut(&mut self) -> Option<&mut Tags> {
        match self {
            Self::Policy(HeldPolicy { entity, .. })
            | Self::Role(HeldRole { entity, .. })
            | Self::Profile(HeldProfile { entity, .. }) => Some(&mut entity.tags),
            Self::Instance(instance) => Some(&mut instance.tags),
            _ => None,
        }
    }
}

impl Holding {
    accessors!(
        policy: Policy HeldPolicy, role: Role HeldRole, profile: Profile HeldProfile, instance: Instance HeldInstance,
        function: Function HeldFunction, attachment: Attachment HeldAttachment,
        association: Association HeldAssociation, grant: Grant HeldGrant
    );

    pub fn is_live(&self) -> bool {
        self.standing == Standing::Live
    }

    /// Whether reads may still show what was there before our last write.
    pub fn is_recent(&self, now: Time) -> bool {
        self.written_at.is_some_and(|at| now < at.plus(RECENT))
    }

    pub fn entity(&self) -> Option<&HeldEntity> {
        match &self.thing {
            Thing::Policy(HeldPolicy { entity, .. })
            | Thing::Role(HeldRole { entity, .. })
            | Thing::Profile(HeldProfile { entity, .. }) => Some(entity),
            _ => None,
        }
    }

    pub fn is_adopted(&self) -> bool {
        self.entity().is_some_and(|entity| entity.adopted)
    }

    /// Whether it is somebody else's resource that we changed, and not ours to delete.
    pub fn is_borrowed(&self) -> bool {
        self.entity().is_none() && self.instance().is_none()
    }

    /// What a change by somebody else would name.
    pub fn target(&self) -> Target {
        match &self.thing {
            Thing::Policy(policy) => Target::policy(&policy.entity.arn),
            Thing::Role(role) => Target::role(&role.entity.arn),
            Thing::Profile(profile) => Target::profile(&profile.entity.arn),
            Thing::Instance(instance) => Target::instance(instance.id.as_ref().unwrap_or(&self.token)),
            Thing::Function(function) => Target::function(&function.name),
            Thing::Attachment(attachment) => Target::principal(&attachment.principal),
            Thing::Association(association) => Target::instance(&association.instance_id),
            Thing::Grant(grant) => Target::bucket(&grant.bucket),
        }
    }

    /// The ARNs of what must stay for as long as this does.
    pub fn needs(&self) -> Vec<&String> {
        match &self.thing {
            Thing::Role(role) => role.policies.iter().collect(),
            Thing::Profile(profile) => vec![&profile.role],
            Thing::Instance(instance) => instance.profile.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub fn describe(&self) -> String {
        match &self.thing {
            Thing::Policy(policy) => policy.entity.arn.clone(),
            Thing::Role(role) => role.entity.arn.clone(),
            Thing::Profile(profile) => profile.entity.arn.clone(),
            Thing::Instance(HeldInstance { id: Some(id), .. }) => id.clone(),
            Thing::Instance(_) => format!("any instance tagged {TOKEN_TAG}={}", self.token),
            Thing::Function(function) => format!("function {} on {}", function.name, function.role),
            Thing::Attachment(attachment) => format!("{} on {}", attachment.policy, attachment.principal),
            Thing::Association(association) => format!("{} on {}", association.profile, association.instance_id),
            Thing::Grant(grant) => format!("the grant to {} in bucket {}", grant.role, grant.bucket),
        }
    }
}

fn outputs(holdings: &[Holding]) -> Outputs {
    let mut live: Vec<_> = holdings.iter().filter(|holding| holding.is_live()).collect();
    live.sort_by_key(|holding| holding.instance().map(|instance| instance.index));
    let mut outputs = Outputs::default();
    for holding in live {
        let key = holding.address.key.clone();
        let (section, entity) = match &holding.thing {
            Thing::Policy(policy) => (&mut outputs.policies, &policy.entity),
            Thing::Role(role) => (&mut outputs.roles, &role.entity),
            Thing::Profile(profile) => (&mut outputs.instance_profiles, &profile.entity),
            Thing::Instance(instance) => {
                let fleet = outputs.instances.entry(key).or_default();
                fleet.ids.extend(instance.id.clone());
                fleet.private_ips.extend(instance.private_ip.clone());
                continue;
            }
            _ => continue,
        };
        section.insert(key, Named { name: entity.name().into(), arn: entity.arn.clone() });
    }
    outputs
}

impl Inventory {
    /// With an empty entry for a group of no instances.
    pub fn outputs(&self) -> Outputs {
        let mut outputs = outputs(&self.holdings);
        for key in self.spec.iter().flat_map(|spec| spec.instances.keys()) {
            outputs.instances.entry(key.clone()).or_default();
        }
        outputs
    }
}
