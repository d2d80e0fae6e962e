use serde::{Deserialize, Serialize};
use settle_spec::{Account, Spec};

/// The account and region that a deployment's resources are in. The default is home: the installation's own.
///
/// Whatever depends on them asks the scope, and not the installation: ARNs, guardrails, and the keys of leases.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Scope {
    /// `None` is the installation's account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<String>,
    /// `None` is the installation's region.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
}

impl Scope {
    /// Home has one spelling, whether or not it is named.
    pub fn new(account: Option<&str>, region: Option<&str>, home: &Account) -> Self {
        Self {
            member: account.filter(|id| *id != home.id).map(Into::into),
            region: region.filter(|region| *region != home.region).map(Into::into),
        }
    }

    pub fn of_spec(spec: &Spec, home: &Account) -> Self {
        Self::new(spec.account.as_deref(), spec.region.as_deref(), home)
    }

    pub fn is_home(&self) -> bool {
        *self == Self::default()
    }

    pub fn account(&self, home: &Account) -> Account {
        Account {
            id: self.member.as_ref().unwrap_or(&home.id).clone(),
            region: self.region.as_ref().unwrap_or(&home.region).clone(),
            partition: home.partition.clone(),
        }
    }
}
