//! Which roles and profiles a plan may delete. Looking for their users is costly, so it is done only for those.

use settle_spec::{Entity, Reference, Section};

use super::{draft::Draft, scene::Scene};
use crate::model::Holding;

impl<'a> Scene<'a> {
    /// It is asked before anything is planned, so it may wrongly say yes.
    pub fn may_remove(&self, holding: &Holding) -> bool {
        let key = &holding.address.key;
        let is_unchanged = |wanted: &Entity| {
            let path = wanted.path.as_deref().unwrap_or("/");
            holding.entity().is_some_and(|held| held.naming == wanted.naming && held.path == path)
        };
        let stays = if let Some(held) = holding.profile() {
            let wanted = self.spec.instance_profiles.get(key);
            wanted.is_some_and(|wanted| is_unchanged(&wanted.entity) && self.stands_for(&wanted.role, &held.role))
        } else {
            self.spec.roles.get(key).is_some_and(|wanted| is_unchanged(&wanted.entity))
        };
        !holding.is_live() || (self.goal.converges() && !stays)
    }

    /// Whether the reference is sure to mean the role with this ARN.
    fn stands_for(&self, reference: &Reference, arn: &str) -> bool {
        match reference {
            Reference::Arn(written) => written == arn,
            Reference::Key(key) => self.holdings.iter().any(|holding| {
                let is_it = holding.role().is_some_and(|role| role.entity.arn == arn);
                is_it && holding.address == Section::Roles.at(key) && !self.may_remove(holding)
            }),
        }
    }
}

impl<'a> Draft<'a> {
    /// The live roles, profiles and policies that the kinds have not held again, and that are not retained.
    pub fn leaving_entities(&self) -> Vec<&'a Holding> {
        let live = self.scene.holdings.iter().filter(|holding| holding.is_live() && holding.entity().is_some());
        live.filter(|holding| !self.plan.holds(&holding.token) && !holding.lifecycle.retain).collect()
    }
}
