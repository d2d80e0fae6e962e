//! The things that an IAM call names.

use crate::{arn::last_segment, aws_error::AwsError, request::Request};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Profile,
    Role,
    User,
    Group,
    Policy,
}

impl Kind {
    /// As written in the names of actions, such as `CreateInstanceProfile`.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Profile => "InstanceProfile",
            Self::Role => "Role",
            Self::User => "User",
            Self::Group => "Group",
            Self::Policy => "Policy",
        }
    }

    pub fn parameter(self) -> &'static str {
        match self {
            Self::Profile => "InstanceProfileName",
            Self::Role => "RoleName",
            Self::User => "UserName",
            Self::Group => "GroupName",
            Self::Policy => "PolicyArn",
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Entity<'a> {
    pub kind: Kind,
    /// For a policy that exists, its ARN.
    pub name: &'a str,
}

impl<'a> Entity<'a> {
    /// The entity that the call reads or changes: the role in `AttachRolePolicy`, the profile in `AddRoleTo...`.
    pub fn target_of(request: &'a Request) -> Option<Self> {
        Self::all_in(request).into_iter().next()
    }

    /// Every entity that the call names, starting with its target.
    pub fn all_in(request: &'a Request) -> Vec<Self> {
        if request.action == "CreatePolicy" {
            return vec![Self { kind: Kind::Policy, name: request.text("PolicyName") }];
        }
        let kinds = [Kind::Profile, Kind::Role, Kind::User, Kind::Group, Kind::Policy];
        kinds.into_iter().filter_map(|kind| Some(Self { kind, name: request.param(kind.parameter())? })).collect()
    }

    /// Such as `role/app`. Names are unique whatever their case and path.
    pub fn key(&self) -> String {
        let owner = if self.is_aws_policy() { "aws" } else { "" };
        format!("{owner}{}/{}", self.kind.noun(), last_segment(self.name)).to_lowercase()
    }

    pub fn is_aws_policy(&self) -> bool {
        self.name.contains(":iam::aws:policy/")
    }

    pub fn not_found(&self) -> AwsError {
        let name = self.name;
        let message = match self.kind {
            Kind::Profile => format!("Instance Profile {name} cannot be found."),
            Kind::Policy => format!("Policy {name} does not exist or is not attachable."),
            Kind::Role | Kind::User | Kind::Group => {
                format!("The {} with name {name} cannot be found.", self.kind.noun().to_lowercase())
            }
        };
        AwsError::new(404, "NoSuchEntity", message)
    }
}
