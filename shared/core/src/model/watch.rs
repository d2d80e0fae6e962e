use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    holding::{HeldResource::*, Holding, Ownership},
    target::Target,
};

/// An entry in the index from a resource to the deployments that own, changed or use it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Watch {
    pub deployment: String,
    pub owns: bool,
    /// For a role: the functions that this deployment keeps on it. Only the first release reads this.
    pub functions: BTreeSet<String>,
}

impl Watch {
    /// The entries that a deployment with these holdings has.
    pub fn for_holdings(deployment: &str, holdings: &[Holding]) -> BTreeMap<Target, Self> {
        let mut watches = BTreeMap::new();
        let empty = || Self { deployment: deployment.into(), ..Self::default() };
        for holding in holdings {
            watches.entry(holding.target()).or_insert_with(empty).owns |= holding.ownership() == Ownership::Owned;
            match &holding.held {
                Function(function) => {
                    let on_role = watches.entry(Target::role(&function.role)).or_insert_with(empty);
                    on_role.functions.insert(function.name.clone());
                }
                Group(group) => {
                    for template in group.first_versions.keys() {
                        watches.entry(Target::launch_template(template)).or_insert_with(empty);
                    }
                }
                Policy(_) | Role(_) | Profile(_) | Instance(_) | Attachment(_) | Association(_) | Service(_) => {}
                Grant(_) | QueueGrant(_) | TopicGrant(_) | KeyGrant(_) => {}
            }
        }
        watches
    }
}
