//! Which real role, policy or profile each key of the spec stands for. It comes first, so every ARN is known.

use serde_json::{Value, json};
use settle_spec::{Address, Entity, GuardList, Naming, Section, Tags, name_in_arn};

use super::{Draft, field::Field};
use crate::{
    Kind,
    api::Change,
    inventory::{DEPLOYMENT_TAG, HeldEntity, Holding, TOKEN_TAG},
    op::{Op, Owned},
    plan::{Step, StepId},
    ports::{NewEntity, Taggable},
    target::Target,
};

#[derive(Clone)]
pub struct Identity<'a> {
    pub address: Address,
    pub token: String,
    pub entity: HeldEntity,
    pub origin: Origin,
    /// With [`Origin::Held`] and [`Origin::Vanished`].
    pub held: Option<&'a Holding>,
}

#[derive(Clone, PartialEq)]
pub enum Origin {
    New,
    /// The successor of `old`, and why.
    Replacement {
        old: String,
        reason: String,
    },
    Held,
    /// Held, but AWS does not show it. It is made again under its name, which is harmless if the read was stale.
    Vanished,
    Adopted,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Ours,
    Missing,
    /// Somebody deleted it and made another under its name.
    Usurped,
}

struct Sighting<'a> {
    arn: &'a str,
    tags: &'a Tags,
    id: Option<&'a String>,
}

pub fn choose_all(draft: &mut Draft<'_>) {
    let spec = draft.scene.spec;
    for (key, policy) in &spec.policies {
        let description = policy.description.clone().unwrap_or_default();
        choose(draft, Section::Policies.at(key), &policy.entity, &|held| {
            (held.policy()?.description != description).then_some("a policy's description cannot change")
        });
    }
    for (key, role) in &spec.roles {
        choose(draft, Section::Roles.at(key), &role.entity, &|_| None);
    }
    for (key, profile) in &spec.instance_profiles {
        let role = draft.arn_of(Section::Roles, &profile.role);
        let is_fixed = matches!(profile.entity.naming, Naming::Fixed(_));
        choose(draft, Section::InstanceProfiles.at(key), &profile.entity, &|held| {
            (!is_fixed && held.profile()?.role != role).then_some("its role changes, and a profile holds one role")
        });
    }
}

/// `unfit` says why a holding of this kind cannot be changed in place to fit.
fn choose<'a>(
    draft: &mut Draft<'a>,
    address: Address,
    entity: &Entity,
    unfit: &dyn Fn(&Holding) -> Option<&'static str>,
) {
    let path = entity.path.clone().unwrap_or_else(|| "/".into());
    let is_namesake =
        |held: &HeldEntity| matches!(&entity.naming, Naming::Fixed(n) if n.eq_ignore_ascii_case(held.name()));
    let mut candidates: Vec<_> = (draft.scene.holdings.iter())
        .filter(|holding| holding.address.section == address.section && holding.give_back.is_empty())
        .filter(|holding| !draft.identities.values().any(|taken| taken.token == holding.token))
        .filter_map(|holding| Some((holding, holding.entity()?)))
        .filter(|(holding, held)| holding.address == address || is_namesake(held))
        .collect();
    candidates.sort_by_key(|(holding, held)| (!is_namesake(held), !holding.is_live()));
    let (mut chosen, mut origin) = (None, Origin::New);
    for (holding, held) in candidates {
        let same_name = held.naming == entity.naming || entity.naming == Naming::Fixed(held.name().into());
        let reason = match presence(draft, holding) {
            Presence::Usurped => Some("it was deleted and made again under its name, outside settle"),
            _ if !same_name => Some("a name cannot change"),
            _ if held.path != path => Some("a path cannot change"),
            _ => unfit(holding),
        };
        match (reason, presence(draft, holding)) {
            (None, Presence::Ours) => (chosen, origin) = (Some((holding, held)), Origin::Held),
            (None, _) if holding.is_live() || is_namesake(held) => {
                (chosen, origin) = (Some((holding, held)), Origin::Vanished)
            }
            (Some(reason), Presence::Ours) if is_namesake(held) => {
                let message = format!("{reason}, and a replacement cannot have the same name, {}", held.name());
                let hint =
                    "Recreating a name breaks the grants and trusts that name it. Use a new name, or namePrefix.";
                draft.refuse(Kind::Invalid, &address, message, hint);
                (chosen, origin) = (Some((holding, held)), Origin::Held);
            }
            (Some(reason), _) if holding.is_live() && origin == Origin::New => {
                origin = Origin::Replacement { old: held.arn.clone(), reason: reason.into() };
            }
            _ => {}
        }
        if chosen.is_some() {
            break;
        }
    }
    let (token, arn, adopted) = match chosen {
        Some((holding, held)) => (holding.token.clone(), held.arn.clone(), held.adopted),
        None => {
            let token = draft.new_token(&address);
            let existing = take_over(draft, &address, entity, &origin);
            origin = if existing.is_some() { Origin::Adopted } else { origin };
            let arn = existing.unwrap_or_else(|| new_arn(draft, &address, &entity.naming, &path, &token));
            (token, arn, origin == Origin::Adopted)
        }
    };
    let tags = draft.tags(&address, &entity.tags, &token);
    let entity = HeldEntity { arn, naming: entity.naming.clone(), path, tags, adopted };
    let held = chosen.map(|(holding, _)| holding);
    draft.identities.insert(address.clone(), Identity { address, token, entity, origin, held });
}

/// The ARN of what bears the fixed name, if it is to be adopted. Otherwise the name must be free.
fn take_over(draft: &mut Draft<'_>, address: &Address, entity: &Entity, origin: &Origin) -> Option<String> {
    let Naming::Fixed(name) = &entity.naming else { return None };
    let existing = sight(draft, address.section, name)?;
    if entity.adopt {
        draft.permit(GuardList::Adoptable, existing.arn, address);
        draft.require_unclaimed(&target_of(address.section, name), address);
        return Some(existing.arn.into());
    }
    let was_ours = existing.tags.get(DEPLOYMENT_TAG).is_some_and(|owner| owner == draft.scene.deployment);
    let message = match origin {
        Origin::Replacement { old, reason } if name_in_arn(old) == name => format!("{}: {reason}", existing.arn),
        // Perhaps one that we have just deleted and a read still shows; creating it will tell.
        _ if was_ours => return None,
        _ => format!("the name {name} is taken by {}, which this deployment does not own", existing.arn),
    };
    draft.refuse(Kind::Conflict, address, message, "Choose another name, or take it over with `adopt: true`.");
    None
}

fn new_arn(draft: &Draft<'_>, address: &Address, naming: &Naming, path: &str, token: &str) -> String {
    let (kind, longest) = match address.section {
        Section::Roles => ("role", 64),
        Section::Policies => ("policy", 128),
        _ => ("instance-profile", 128),
    };
    let suffix = &token[..Naming::SUFFIX_LENGTH];
    let name = match naming {
        Naming::Fixed(name) => name.clone(),
        Naming::Prefix(prefix) => format!("{prefix}{suffix}"),
        Naming::Generated => {
            let stem = format!("{}-{}", draft.scene.deployment, address.key);
            format!("{stem:.room$}-{suffix}", room = longest - suffix.len() - 1)
        }
    };
    let installation = draft.scene.installation;
    let (account, root) = (&installation.account, installation.guardrails.path.trim_end_matches('/'));
    format!("arn:{}:iam::{}:{kind}{root}{path}{name}", account.partition, account.id)
}

fn target_of(section: Section, name_or_arn: &str) -> Target {
    match section {
        Section::Roles => Target::role(name_or_arn),
        Section::Policies => Target::policy(name_or_arn),
        _ => Target::profile(name_or_arn),
    }
}

fn sight<'a>(draft: &Draft<'a>, section: Section, name_or_arn: &str) -> Option<Sighting<'a>> {
    let seen = draft.seen;
    match section {
        Section::Roles => seen.role(name_or_arn).map(|v| Sighting { arn: &v.arn, tags: &v.tags, id: Some(&v.id) }),
        Section::Policies => {
            let held = draft.scene.holdings.iter().filter_map(Holding::policy).find(|p| p.entity.name() == name_or_arn);
            let view = seen.policies.get(held.map_or(name_or_arn, |held| &held.entity.arn));
            view.or(seen.policy_named(name_or_arn)).map(|v| Sighting { arn: &v.arn, tags: &v.tags, id: None })
        }
        _ => seen.profile(name_or_arn).map(|v| Sighting { arn: &v.arn, tags: &v.tags, id: None }),
    }
}

/// Of a role, policy or profile.
pub fn presence(draft: &Draft<'_>, holding: &Holding) -> Presence {
    let Some(seen) = holding.entity().and_then(|held| sight(draft, holding.address.section, &held.arn)) else {
        return Presence::Missing;
    };
    let held_id = holding.role().and_then(|role| role.id.as_ref());
    if seen.tags.get(TOKEN_TAG) == Some(&holding.token) || (held_id.is_some() && held_id == seen.id) {
        return Presence::Ours;
    }
    // A stale read may show it from before its adoption, or an earlier namesake of ours.
    let was_ours = seen.tags.get(DEPLOYMENT_TAG).is_some_and(|owner| owner == draft.scene.deployment);
    let may_be_stale = holding.is_recent(draft.scene.now) && (was_ours || (holding.is_adopted() && held_id.is_none()));
    if may_be_stale { Presence::Ours } else { Presence::Usurped }
}

impl<'a> Identity<'a> {
    pub fn must_create(&self) -> bool {
        !matches!(self.origin, Origin::Held | Origin::Adopted)
    }

    pub fn target(&self) -> Target {
        target_of(self.address.section, &self.entity.arn)
    }

    pub fn owned(&self) -> Owned {
        Owned { arn: self.entity.arn.clone(), token: self.token.clone(), id: None }
    }

    pub fn new_entity(&self) -> NewEntity {
        let (arn, name) = (&self.entity.arn, self.entity.name());
        let path = &arn[arn.find('/').unwrap_or(0)..arn.len() - name.len()];
        NewEntity { name: name.into(), path: path.into(), tags: self.entity.tags.clone() }
    }

    pub fn step(&self, change: Change, summary: impl Into<String>) -> Step {
        Step::new(&self.address, change, summary).writes(&self.token)
    }

    /// Adds the step that makes it. `fields` are shown beside its ARN and tags.
    pub fn create(
        &self,
        draft: &mut Draft<'a>,
        noun: &str,
        op: Op,
        undo: Op,
        mut fields: Value,
        after: Vec<StepId>,
    ) -> StepId {
        let (change, before, reason) = match &self.origin {
            Origin::Replacement { old, reason } => (Change::Replace, json!({"arn": old}), reason.as_str()),
            Origin::Vanished => (Change::Create, Value::Null, "it was deleted outside settle"),
            _ => (Change::Create, Value::Null, "it is new in the spec"),
        };
        fields["arn"] = self.entity.arn.clone().into();
        fields["tags"] = json!(users_tags(&self.entity.tags));
        let step = self.step(change, format!("create {noun} {}", self.entity.name())).op(op).after(after);
        let id = draft.add(step.undo(self.unless_repair(draft, undo)).shows(before, fields).because(reason));
        draft.made_by.insert(self.target(), id);
        draft.plan.fresh.insert(self.target());
        // If it was there after all, it has the recorded tags, which may not be the wanted ones.
        if let Some(recorded) = self.held.and_then(Holding::entity).filter(|_| draft.is_recent(self.held)) {
            let entity = match self.address.section {
                Section::Roles => Taggable::Role(recorded.name().into()),
                Section::Policies => Taggable::Policy(recorded.arn.clone()),
                _ => Taggable::Profile(recorded.name().into()),
            };
            if let Some(retagged) = self.retag(draft, entity, &recorded.tags) {
                draft.plan.steps[retagged].waits_for.push(id);
            }
        }
        id
    }

    /// No undo for remaking what a recent run made: the read that missed it may have been stale.
    pub fn unless_repair(&self, draft: &Draft<'_>, undo: Op) -> Option<Op> {
        (!draft.is_recent(self.held)).then_some(undo)
    }

    /// Adds the step that corrects its tags, if any. For an adoption, that is the step that takes it over.
    pub fn retag(&self, draft: &mut Draft<'a>, entity: Taggable, observed: &Tags) -> Option<StepId> {
        // The tags of an adoption that could not be rolled back are ours too.
        let is_owed = |holding: &&Holding| !holding.give_back.is_empty() && holding.target() == self.target();
        let earlier = self.held.or_else(|| draft.scene.holdings.iter().find(is_owed));
        let recorded = earlier.and_then(Holding::entity).map(|held| &held.tags);
        let tags =
            Field { wanted: &self.entity.tags, observed, recorded, recent: draft.is_recent(self.held) }.retagging()?;
        let step = match self.origin {
            Origin::Adopted => {
                self.step(Change::Adopt, format!("adopt {}", self.entity.arn)).because("the spec says so")
            }
            _ => self.step(Change::Update, "set its tags").because(tags.reason),
        };
        let undo = tags.undo.map(|tags| Op::Retag { entity: entity.clone(), tags });
        Some(draft.add(step.op(Op::Retag { entity, tags: tags.edit }).undo(undo).shows(tags.before, tags.after)))
    }
}

pub fn users_tags(tags: &Tags) -> Tags {
    tags.iter().filter(|(key, _)| !key.starts_with("settle:")).map(|(k, v)| (k.clone(), v.clone())).collect()
}
