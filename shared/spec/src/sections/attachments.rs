//! `attachments`: policies on an existing role, user or group.

use serde::{Deserialize, Serialize};

use crate::{
    arn::name_in_arn,
    form::{Many, Text, objects},
    model::Reference,
    read::{
        field::Field,
        names::{self, IAM_NAME, Owner, ROLE_NAME},
        references,
    },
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

impl std::fmt::Display for Principal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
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
    }
}

pub(crate) fn attachment(field: &Field) -> Option<Attachment> {
    let attachment = field.object::<AttachmentForm>()?;
    let policies =
        attachment.required_set("policies", "list keys under `policies`, or ARNs", references::policy_reference);
    let hint = "name the existing `role`, `user` or `group` to attach to";
    let (label, field) = attachment.exactly_one(&["role", "user", "group"], hint)?;
    let (kind, rule) = match label {
        "role" => (PrincipalKind::Role, ROLE_NAME),
        "user" => (PrincipalKind::User, ROLE_NAME),
        _ => (PrincipalKind::Group, IAM_NAME),
    };
    let mut name = field.word()?;
    if name.starts_with("arn:") {
        names::iam_arn(&field, &name, label, Owner::ThisAccount)?;
        name = name_in_arn(&name).to_owned();
    }
    field.accept(rule.check(&name))?;
    Some(Attachment { target: Principal { kind, name }, policies })
}
