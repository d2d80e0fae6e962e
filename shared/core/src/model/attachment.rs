use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use settle_spec::Principal;

use super::{
    limits::{READ_LAG, RECENT},
    time::Time,
};

const OWNER_SUFFIX: &str = ":owner";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldAttachment {
    pub principal: Principal,
    pub policy: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attach {
    pub principal: Principal,
    pub policy: String,
    pub claimant: String,
    /// Whether somebody else had attached it first. `None` where that may have changed since the plan.
    pub there_first: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Detach {
    pub principal: Principal,
    pub policy: String,
    pub claimant: String,
    /// Detach it even if it was there first: the role is ours, and its spec does not list the policy.
    pub as_owner: bool,
}

/// Which deployments need one policy on one principal. It is edited under the principal's lease.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AttachmentClaim {
    pub policy: String,
    pub claimants: BTreeSet<String>,
    /// Somebody else attached it, so the last claimant leaves it attached.
    pub there_first: bool,
    /// When we detached it. A read that still shows it soon after is stale.
    pub detached_at: Option<Time>,
    /// When a deployment last sent the call that attaches it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attached_at: Option<Time>,
}

/// The policies that IAM shows on one principal, and our claims on that principal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attached {
    pub policies: Vec<String>,
    pub claims: Vec<AttachmentClaim>,
}

/// The name under which a deployment claims the policies of its own roles. For `attachments` it uses its plain name.
pub fn owner_claimant(deployment: &str) -> String {
    format!("{deployment}{OWNER_SUFFIX}")
}

impl AttachmentClaim {
    /// The deployments that have claimed it, whether or not they own the principal.
    pub fn deployments(&self) -> impl Iterator<Item = &str> {
        self.claimants.iter().map(|claimant| claimant.strip_suffix(OWNER_SUFFIX).unwrap_or(claimant))
    }

    /// Whether IAM may still say that it is not attached, although it is.
    pub fn may_be_unseen(&self, now: Time) -> bool {
        self.attached_at.is_some_and(|at| now < at.plus(READ_LAG))
    }

    pub fn was_just_detached(&self, now: Time) -> bool {
        self.detached_at.is_some_and(|at| now < at.plus(RECENT))
    }

    /// Whether a read that shows the policy attached must be stale.
    pub fn is_known_detached(&self, now: Time) -> bool {
        self.claimants.is_empty() && self.was_just_detached(now)
    }
}

impl Attached {
    pub fn has(&self, policy: &str) -> bool {
        self.policies.iter().any(|attached| attached == policy)
    }

    pub fn claim(&self, policy: &str) -> Option<&AttachmentClaim> {
        self.claims.iter().find(|claim| claim.policy == policy)
    }

    pub fn claimed_by<'a>(&'a self, claimant: &'a str) -> impl Iterator<Item = &'a String> {
        self.claims.iter().filter(move |claim| claim.claimants.contains(claimant)).map(|claim| &claim.policy)
    }

    pub fn is_claimed_by_others(&self, policy: &str, claimant: &str) -> bool {
        self.claim(policy).is_some_and(|claim| claim.claimants.iter().any(|other| other != claimant))
    }
}
