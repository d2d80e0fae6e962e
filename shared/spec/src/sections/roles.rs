//! `roles`: IAM roles.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Entry, Outline};
use crate::{
    address::{Address, Section},
    assertion::{self, Assertion, AssertionForm},
    canonical::one_or_many,
    document::{Document, references_in},
    finding::FindingCode,
    form::{self, AnyDocument, Choice, Documents, Duration, EntityForm, Flag, Many, Text, objects},
    guardrails::{GuardList, review::Review},
    limits::{MAX_INLINE_SIZE, MAX_TRUST_SIZE, Seconds},
    model::{Entity, Reference},
    problem::quoted,
    read::{
        entity,
        field::Field,
        names::{self, IAM_NAME, ROLE_NAME},
        object::Object,
        policy::{self, BROKEN, Purpose},
        references, trust,
    },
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub can: Vec<Assertion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cannot: Vec<Assertion>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<FindingCode>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accept_boundary: bool,
}

objects! {
    #[schemars(rename = "Role")]
    pub struct RoleForm {
        #[schemars(flatten)]
        entity: EntityForm,
        /// Who may assume the role: services, account ids, ARNs, {arnOf: roles.KEY} and {oidc, subjects}.
        trust: Option<Many<form::Trusted>>,
        /// A whole trust policy, in place of `trust`.
        trust_policy: Option<AnyDocument>,
        /// Managed policies: keys under `policies`, or ARNs.
        policies: Option<Many<Text>>,
        /// Documents by policy name. At most 10,240 characters together.
        inline_policies: Option<Documents>,
        /// Up to 1,000 Latin-1 characters.
        description: Option<Text>,
        /// The longest session, from 1h (default) to 12h.
        max_session_duration: Option<Duration>,
        /// The ARN of a boundary in AllowedBoundaries. Default: the installation's own.
        permissions_boundary: Option<Text>,
        /// What its policies and boundary must allow. Otherwise the run is refused before any write.
        can: Option<Many<AssertionForm>>,
        /// What they must not allow.
        cannot: Option<Many<AssertionForm>>,
        /// Findings to leave out for this role, by their codes.
        ignore: Option<Many<Choice<FindingCode>>>,
        /// Adopt the role even though the boundary takes away access that it has. Default false.
        accept_boundary: Option<Flag>,
    }
}

impl Role {
    /// Whether the spec writes out any of its policies.
    pub fn has_own_documents(&self) -> bool {
        !self.inline_policies.is_empty() || self.policies.iter().any(|policy| matches!(policy, Reference::Key(_)))
    }

    pub fn has_assertions(&self) -> bool {
        !self.can.is_empty() || !self.cannot.is_empty()
    }
}

const TRUST_FIELDS: [&str; 2] = ["trust", "trustPolicy"];

impl Entry for Role {
    fn read(field: &Field) -> Option<Self> {
        let role = field.object::<RoleForm>()?;
        let trust = trust_policy(&role);
        let is_latin = |c| matches!(c, '\t' | '\n' | '\r' | ' '..='~' | '\u{a1}'..='\u{ff}');
        Some(Self {
            entity: entity::read(&role, ROLE_NAME),
            trust: trust.unwrap_or(BROKEN),
            policies: role.set("policies", references::policy),
            inline_policies: role.get("inlinePolicies").map(|field| inline_policies(&field)).unwrap_or_default(),
            description: role.optional("description", |field| entity::description(field, is_latin)),
            max_session_duration: role.optional("maxSessionDuration", |field| field.duration(3600..=43_200)),
            permissions_boundary: role.optional("permissionsBoundary", |field| names::iam_arn(field, "policy")),
            can: assertion::read_all(&role, "can"),
            cannot: assertion::read_all(&role, "cannot"),
            ignore: role.set("ignore", Field::choice),
            accept_boundary: role.flag("acceptBoundary"),
        })
    }

    fn write(&self) -> Value {
        let fields = json!({
            "trustPolicy": self.trust,
            "policies": write::references(&self.policies),
            "inlinePolicies": self.inline_policies,
            "description": self.description,
            "maxSessionDuration": self.max_session_duration,
            "permissionsBoundary": self.permissions_boundary,
            "can": self.can,
            "cannot": self.cannot,
            "ignore": self.ignore,
            "acceptBoundary": self.accept_boundary.then_some(true),
        });
        write::with_entity(&self.entity, fields)
    }

    fn check_guardrails(&self, at: &Address, review: &mut Review) {
        review.check_trust(at, &self.trust);
        if let Some(boundary) = &self.permissions_boundary {
            review.check_listed(at, GuardList::Boundaries, boundary);
        }
        review.check_references(at, &self.policies);
        review.check_path(at, &self.entity);
    }

    fn outline(&self) -> Outline<'_> {
        Outline::of_entity(&self.entity)
    }
}

fn trust_policy(role: &Object) -> Option<Document> {
    let hint = "say who may assume the role, as in `trust: [ec2.amazonaws.com]`, or give a whole `trustPolicy`";
    let (name, field) = role.exactly_one(&TRUST_FIELDS, hint)?;
    let trust = if name == "trust" { trust::shorthand(&field)? } else { policy::read(&field, Purpose::Trust)? };
    let hint = "no account's quota is higher; split the role, or trust an account under a condition";
    policy::check_size(&field, [&trust], MAX_TRUST_SIZE, "a trust policy", hint);
    Some(trust)
}

fn inline_policies(field: &Field) -> BTreeMap<String, Document> {
    let mut spellings = BTreeMap::new();
    let mut documents = BTreeMap::new();
    // `file` is also a name that an inline policy may have.
    let names_a_file = field.call("file").and_then(|path| path.node.scalar().map(|path| !path.contains(['\n', '{'])));
    let all = if names_a_file == Some(true) { field.with_file_parsed() } else { Some(field.clone()) };
    for (name, field) in all.iter().flat_map(Field::entries) {
        IAM_NAME.check_key(&name, &field);
        if let Some(other) = spellings.insert(name.to_ascii_lowercase(), name.clone()) {
            field.report_key(format!("{} differs from {} only in case", quoted(&name), quoted(&other)), "rename one");
        }
        if let Some(document) = policy::read(&field, Purpose::Inline) {
            documents.insert(name, document);
        }
    }
    let hint = "move some to `policies`";
    policy::check_size(field, documents.values(), MAX_INLINE_SIZE, "a role's inline policies together", hint);
    documents
}

/// AWS gives the same error for a missing trust as for a role that is too new, so a run would wait in vain.
pub(crate) fn check_trusts_service(key: &str, role: &Role, service: &str, user: &Address, root: &Field) {
    if role.trust != BROKEN && !role.trust.resolve(&Address::to_string).trusts_service(service) {
        root.locate(&Section::Roles.at(key), &TRUST_FIELDS).report_key(
            format!("{user} uses this role, but its trust does not let {service}.amazonaws.com assume it"),
            format!("add {service}.amazonaws.com to `trust`, or allow it sts:AssumeRole in `trustPolicy`"),
        );
    }
}

/// For each role's key, the keys of the roles that it names as principals.
type TrustGraph<'a> = BTreeMap<&'a str, BTreeSet<String>>;

/// IAM takes only principals that exist, so of roles that trust one another none could be created first.
pub(crate) fn check_trust_cycles(roles: &BTreeMap<String, Role>, root: &Field) {
    let graph: TrustGraph = roles.iter().map(|(key, role)| (key.as_str(), trusted_roles(role))).collect();
    let mut reported = BTreeSet::new();
    for &start in graph.keys() {
        if !reported.contains(start)
            && let Some(cycle) = path_between(start, start, &graph, &mut BTreeSet::new())
        {
            let message = if cycle.len() == 1 {
                "this role trusts itself, and IAM takes only principals that already exist".into()
            } else {
                let cycle = cycle.join(" -> ");
                format!("roles trust one another in a cycle, so none can be made first: {cycle} -> {start}")
            };
            let hint = "in a `trustPolicy`, trust {var: accountId} under the condition \
                        {ArnEquals: {\"aws:PrincipalArn\": {arnOf: roles.KEY}}}";
            root.locate(&Section::Roles.at(start), &TRUST_FIELDS).report_key(message, hint);
            reported.extend(cycle);
        }
    }
}

fn trusted_roles(role: &Role) -> BTreeSet<String> {
    let statements = one_or_many(&role.trust.0["Statement"]).iter();
    statements.flat_map(|statement| references_in(&statement["Principal"])).map(|address| address.key).collect()
}

/// A chain of trust that starts with `from` and stops just before `to`.
fn path_between<'a>(
    from: &'a str,
    to: &str,
    graph: &'a TrustGraph,
    visited: &mut BTreeSet<&'a str>,
) -> Option<Vec<&'a str>> {
    for next in graph.get(from)? {
        if next == to {
            return Some(vec![from]);
        }
        if visited.insert(next)
            && let Some(rest) = path_between(next, to, graph, visited)
        {
            return Some([vec![from], rest].concat());
        }
    }
    None
}
