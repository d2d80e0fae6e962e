//! What a deployment owns or has changed, as last written.

use serde::{Deserialize, Serialize};
use settle_spec::Spec;

use super::{
    api::{KeptView, Named, Outputs},
    holding::{Generation, HeldResource::*, Holding, Standing},
    time::Time,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Inventory {
    /// The spec that was last committed.
    pub spec: Option<Spec>,
    /// The one before, while a stack may still return to it.
    pub previous_spec: Option<Spec>,
    pub holdings: Vec<Holding>,
    /// Whether an apply keeps all that leaves the spec, until the caller retires its generation.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hold: bool,
    /// How many commits have kept something under `hold`.
    #[serde(skip_serializing_if = "is_zero")]
    pub generation: Generation,
}

fn is_zero(generation: &Generation) -> bool {
    *generation == 0
}

impl Inventory {
    pub fn holds(&self, token: &str) -> bool {
        self.holdings.iter().any(|holding| holding.token == token)
    }

    pub fn kept(&self) -> Vec<KeptView> {
        let view = |holding: &Holding| KeptView {
            resource: holding.address.to_string(),
            id: holding.describe(),
            generation: holding.generation,
            until: holding.retention.map(|retention| retention.until),
            last_used: holding.retention.and_then(|retention| retention.last_used),
        };
        self.holdings.iter().filter(|holding| holding.standing == Standing::Kept).map(view).collect()
    }

    /// When something is next to be retired by itself. Nothing is while a stack may still return to it.
    pub fn next_retirement(&self) -> Option<Time> {
        let times = self.holdings.iter().filter_map(|holding| Some(holding.retention?.until));
        times.min().filter(|_| self.previous_spec.is_none())
    }

    pub fn outputs(&self) -> Outputs {
        let mut outputs = Outputs::default();
        // A group with a count of zero has an entry too.
        for key in self.spec.iter().flat_map(|spec| spec.instances.keys()) {
            outputs.instances.entry(key.clone()).or_default();
        }
        let mut live: Vec<_> = self.holdings.iter().filter(|holding| holding.is_live()).collect();
        live.sort_by_key(|holding| holding.instance().map(|instance| instance.index));
        for holding in live {
            let key = holding.address.key.clone();
            let (section, entity) = match &holding.held {
                Policy(policy) => (&mut outputs.policies, &policy.entity),
                Role(role) => (&mut outputs.roles, &role.entity),
                Profile(profile) => (&mut outputs.instance_profiles, &profile.entity),
                Instance(instance) => {
                    let fleet = outputs.instances.entry(key).or_default();
                    fleet.ids.extend(instance.id.clone());
                    fleet.private_ips.extend(instance.private_ip.clone());
                    continue;
                }
                Function(_) | Attachment(_) | Association(_) | Service(_) | Group(_) => continue,
                Grant(_) | QueueGrant(_) | TopicGrant(_) | KeyGrant(_) => continue,
            };
            section.insert(key, Named { name: entity.name().into(), arn: entity.arn.clone() });
        }
        outputs
    }
}
