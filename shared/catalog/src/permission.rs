//! What a function's own policy allows.

use crate::guardrails::Guardrail;

pub(crate) const OWN_ROLES: Resource = Resource::Own(&[Entity::Role]);

/// Becomes one IAM statement for each of its resources.
#[derive(Clone, Debug)]
pub struct Permission {
    pub actions: Vec<&'static str>,
    pub resources: Vec<Resource>,
    pub condition: Option<Condition>,
    /// The permission is left out while this list is empty.
    pub needs: Option<Guardrail>,
    /// Becomes a comment in the template.
    pub reason: Option<&'static str>,
}

pub(crate) fn allow(
    actions: impl IntoIterator<Item = &'static str>,
    resources: impl IntoIterator<Item = Resource>,
) -> Permission {
    Permission {
        actions: Vec::from_iter(actions),
        resources: Vec::from_iter(resources),
        condition: None,
        needs: None,
        reason: None,
    }
}

impl Permission {
    pub(crate) fn when(self, condition: Condition) -> Self {
        Self { condition: Some(condition), ..self }
    }

    pub(crate) fn needs(self, guardrail: Guardrail) -> Self {
        Self { needs: Some(guardrail), ..self }
    }

    pub(crate) fn because(self, reason: &'static str) -> Self {
        Self { reason: Some(reason), ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Resource {
    Anywhere,
    /// IAM entities of these kinds below the installation's path.
    Own(&'static [Entity]),
    /// What the guardrail lists. The statement is left out while the list is empty.
    Listed(Guardrail),
    /// The versions and aliases of the functions that the guardrail lists.
    VersionsOf(Guardrail),
    /// An ARN from its service on. `${AWS::Region}` and the like are filled in.
    Arn(&'static str),
    /// Everything but such an ARN.
    NotArn(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub enum Entity {
    Role,
    Policy,
    Profile,
}

/// The condition of an IAM statement.
#[derive(Clone, Copy, Debug)]
pub enum Condition {
    /// The role or user has the default boundary, or one in `AllowedBoundaries`.
    HasBoundary,
    /// The policy is in `AttachablePolicies`.
    PolicyIsAttachable,
    /// The resource carries the installation's tag.
    HasOwnTag,
    /// The request gives the new resource the installation's tag.
    SetsOwnTag,
    /// The condition key has this value.
    Equals(&'static str, &'static str),
    /// This service calls KMS on the function's behalf.
    KmsVia(&'static str),
    /// The grant has only operations that a spec may ask for.
    GrantsOnlyKnownOperations,
    /// The instance is in a group that `ManagedGroups` lists.
    InListedGroup,
}
