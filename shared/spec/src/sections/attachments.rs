//! `attachments`: policies on an existing role, user or group.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Entry, Managers, Outline};
use crate::{
    address::{Address, Section},
    arn::name_in_arn,
    form::{Many, MovedForm, Text, objects},
    guardrails::review::Review,
    model::Reference,
    read::{
        field::Field,
        names::{self, IAM_NAME, Owner, ROLE_NAME},
        object::Object,
        references,
    },
    write,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    pub target: Principal,
    pub policies: Vec<Reference>,
}

/// Something that policies attach to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Principal {
    pub kind: PrincipalKind,
    /// A bare name, even when the user gave an ARN.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PrincipalKind {
    Role,
    User,
    Group,
}

impl PrincipalKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Role => "role",
            Self::User => "user",
            Self::Group => "group",
        }
    }
}

impl Principal {
    pub fn role(name: impl Into<String>) -> Self {
        Self { kind: PrincipalKind::Role, name: name.into() }
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.as_str(), self.name)
    }
}

objects! {
    #[schemars(rename = "Attachment")]
    pub struct AttachmentForm {
        /// The name or ARN of an existing role.
        role: Option<Text>,
        /// The name or ARN of an existing user, in place of `role`.
        user: Option<Text>,
        /// The name or ARN of an existing group, in place of `role`.
        group: Option<Text>,
        /// Keys under `policies`, or ARNs.
        policies: Many<Text>,
        #[schemars(flatten)]
        moved: MovedForm,
    }
}

impl Entry for Attachment {
    fn read(field: &Field) -> Option<Self> {
        let attachment = field.object::<AttachmentForm>()?;
        let policies = attachment.required_set("policies", "list keys under `policies`, or ARNs", references::policy);
        Some(Self { target: target(&attachment)?, policies })
    }

    fn write(&self) -> Value {
        json!({self.target.kind.as_str(): self.target.name, "policies": write::references(&self.policies)})
    }

    fn check_guardrails(&self, at: &Address, review: &mut Review) {
        // The planner checks the target, whose ARN is not known until it is looked up.
        review.check_references(at, &self.policies);
    }

    fn outline(&self) -> Outline<'_> {
        Outline::default()
    }
}

fn target(attachment: &Object) -> Option<Principal> {
    let hint = "name the existing `role`, `user` or `group` to attach to";
    let (label, field) = attachment.exactly_one(&["role", "user", "group"], hint)?;
    let (kind, rule) = match label {
        "role" => (PrincipalKind::Role, ROLE_NAME),
        "user" => (PrincipalKind::User, ROLE_NAME),
        _ => (PrincipalKind::Group, IAM_NAME),
    };
    let mut name = field.word()?;
    if name.starts_with("arn:") {
        names::check_iam_arn(&field, &name, label, Owner::ThisAccount)?;
        name = name_in_arn(&name).to_owned();
    }
    Some(Principal { kind, name: rule.accept(&field, &name)? })
}

/// Reports an attachment to a role that the spec manages, whose own list of policies would contradict it.
pub(crate) fn check_targets(attachments: &BTreeMap<String, Attachment>, managers: &Managers, root: &Field) {
    for (key, Attachment { target, .. }) in attachments {
        if target.kind == PrincipalKind::Role
            && let Some(role) = managers.get(&(Section::Roles, target.name.to_ascii_lowercase()))
        {
            root.locate(&Section::Attachments.at(key), &["role"])
                .report(format!("this is {role}, which the spec manages"), format!("list them in {role}.policies"));
        }
    }
}
