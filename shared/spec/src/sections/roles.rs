//! `roles`: IAM roles.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    address::Section,
    canonical::one_or_many,
    document::{Document, references_in},
    form::{AnyDocument, Duration, EntityForm, Keyed, Many, Text, TrustedForm, objects},
    limits::{MAX_INLINE_SIZE, MAX_TRUST_SIZE, Seconds},
    model::{Entity, Reference},
    problem::quoted,
    read::{
        entity,
        field::Field,
        names::{self, IAM_NAME, Owner, ROLE_NAME},
        policy::{self, BROKEN, Purpose},
        references, trust,
    },
    spec::Spec,
    write,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Role {
    pub entity: Entity,
    /// The `trust` shorthand is already expanded.
    pub trust: Document,
    /// No repeats.
    pub policies: Vec<Reference>,
    pub inline_policies: BTreeMap<String, Document>,
    pub description: Option<String>,
    pub max_session_duration: Option<Seconds>,
    /// An ARN. `None` is the installation's own boundary.
    pub permissions_boundary: Option<String>,
}

objects! {
    #[schemars(rename = "Role")]
    pub struct RoleForm {
        #[schemars(flatten)]
        entity: EntityForm,
        /// Who may assume the role: services, account ids, ARNs, {arnOf: roles.KEY} and {oidc, subjects}.
        trust: Option<Many<TrustedForm>>,
        /// A whole trust policy, in place of `trust`.
        trust_policy: Option<AnyDocument>,
        /// Managed policies: keys under `policies`, or ARNs.
        policies: Option<Many<Text>>,
        /// Documents by policy name. At most 10,240 characters together.
        inline_policies: Keyed<AnyDocument>,
        /// Up to 1,000 Latin-1 characters.
        description: Option<Text>,
        /// The longest session, from 1h (default) to 12h.
        max_session_duration: Option<Duration>,
        /// The ARN of a boundary in AllowedBoundaries. Default: the installation's own.
        permissions_boundary: Option<Text>,
    }
}

pub(crate) fn role(field: &Field) -> Option<Role> {
    let role = field.object::<RoleForm>()?;
    let hint = "say who may assume the role, as in `trust: [ec2.amazonaws.com]`, or give a whole `trustPolicy`";
    let trust = role.exactly_one(&["trust", "trustPolicy"], hint).and_then(|(name, field)| {
        let trust = if name == "trust" { trust::shorthand(&field) } else { policy::read(&field, Purpose::Trust) }?;
        let hint = "no account's quota is higher; split the role, or trust an account under a condition";
        policy::check_size(&field, [&trust], MAX_TRUST_SIZE, "a trust policy", hint);
        Some(trust)
    });
    let is_latin = |c| matches!(c, '\t' | '\n' | '\r' | ' '..='~' | '\u{a1}'..='\u{ff}');
    Some(Role {
        entity: entity::read(&role, ROLE_NAME),
        trust: trust.unwrap_or(BROKEN),
        policies: role.set("policies", references::policy_reference),
        inline_policies: role.get("inlinePolicies").map(|field| inline_policies(&field)).unwrap_or_default(),
        description: role.get("description").and_then(|field| entity::description(&field, is_latin)),
        max_session_duration: role.get("maxSessionDuration").and_then(|field| field.duration(3600..=43_200)),
        permissions_boundary: role.get("permissionsBoundary").and_then(|field| {
            let arn = field.word()?;
            names::iam_arn(&field, &arn, "policy", Owner::ThisAccount).map(|()| arn)
        }),
    })
}

fn inline_policies(field: &Field) -> BTreeMap<String, Document> {
    let mut spellings = BTreeMap::new();
    let mut documents = BTreeMap::new();
    for (name, field) in field.entries() {
        IAM_NAME.check_key(&name, &field);
        if let Some(other) = spellings.insert(name.to_ascii_lowercase(), name.clone()) {
            field.report_key(format!("{} differs from {} only in case", quoted(&name), quoted(&other)), "rename one");
        }
        documents.extend(policy::read(&field, Purpose::Inline).map(|document| (name, document)));
    }
    let hint = "move some to `policies`";
    policy::check_size(field, documents.values(), MAX_INLINE_SIZE, "a role's inline policies together", hint);
    documents
}

pub(crate) fn write(role: &Role) -> Value {
    let fields = json!({
        "trustPolicy": role.trust,
        "policies": write::references(&role.policies),
        "inlinePolicies": role.inline_policies,
        "description": role.description,
        "maxSessionDuration": role.max_session_duration,
        "permissionsBoundary": role.permissions_boundary,
    });
    write::entity(&role.entity, fields)
}

/// IAM takes only principals that exist, so of roles that trust one another none could be created first.
pub(crate) fn trust_cycles(spec: &Spec, root: &Field) {
    let trusted: BTreeMap<&str, _> = spec.roles.iter().map(|(key, role)| (key.as_str(), trusted_roles(role))).collect();
    let mut reported = BTreeSet::new();
    for &start in trusted.keys() {
        let Some(cycle) = (!reported.contains(start)).then(|| cycle_from(start, &trusted)).flatten() else { continue };
        let message = match cycle.as_slice() {
            [_] => "this role trusts itself, and IAM takes only principals that already exist".into(),
            _ => format!(
                "roles trust one another in a cycle, so none can be made first: {} -> {start}",
                cycle.join(" -> ")
            ),
        };
        let hint = "in a `trustPolicy`, trust {var: accountId} under the condition \
                    {ArnEquals: {\"aws:PrincipalArn\": {arnOf: roles.KEY}}}";
        trust_of(root, start).report_key(message, hint);
        reported.extend(cycle);
    }
}

fn trusted_roles(role: &Role) -> BTreeSet<String> {
    let statements = one_or_many(&role.trust.0["Statement"]).iter();
    statements.flat_map(|statement| references_in(&statement["Principal"])).map(|address| address.key).collect()
}

/// The roles on a way from `start` back to it.
fn cycle_from<'a>(start: &'a str, trusted: &'a BTreeMap<&str, BTreeSet<String>>) -> Option<Vec<&'a str>> {
    let mut seen = BTreeSet::new();
    let mut way = vec![(start, trusted[start].iter())];
    while let Some((_, onward)) = way.last_mut() {
        match onward.next().map(String::as_str) {
            Some(next) if next == start => return Some(way.into_iter().map(|(role, _)| role).collect()),
            Some(next) if seen.insert(next) => way.extend(trusted.get(next).map(|onward| (next, onward.iter()))),
            Some(_) => {}
            None => drop(way.pop()),
        }
    }
    None
}

pub(crate) fn trust_of<'a>(root: &Field<'a>, role: &str) -> Field<'a> {
    super::locate(root, &Section::Roles.at(role), &["trust", "trustPolicy"])
}
