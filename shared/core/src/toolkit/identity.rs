//! Decides which real role, policy or profile a key of the spec stands for: one that is held, an adopted one, or a
//! new one.

use settle_spec::{Address, Entity, GuardList, Naming, Tags, name_in_arn};

use super::{
    draft::{Draft, Identity, Origin},
    scene::Scene,
};
use crate::model::{
    DEPLOYMENT_TAG, EntityType, HeldEntity, Holding, Kind, Observed, Question, TOKEN_TAG, Target, of_kind,
};

/// What AWS shows under the name of something that is held.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Ours,
    Missing,
    /// Somebody deleted it and made another under its name.
    Recreated,
}

/// A key of the spec that needs an identity.
pub struct Wanted<'w> {
    pub address: Address,
    pub entity_type: EntityType,
    pub entity: &'w Entity,
    /// Says why a holding cannot be changed in place to fit, apart from its name and path.
    pub must_replace: &'w dyn Fn(&Holding) -> Option<&'static str>,
}

struct FoundEntity<'a> {
    arn: &'a str,
    tags: &'a Tags,
    id: Option<&'a String>,
}

pub fn choose(draft: &mut Draft<'_>, wanted: &Wanted<'_>) {
    let Wanted { address, entity_type, entity, .. } = wanted;
    let (held, mut origin) = choose_among_held(draft, wanted);
    let token = draft.token(held, address);
    let (arn, adopted) = if let Some(held) = held.and_then(Holding::entity) {
        (held.arn.clone(), held.adopted)
    } else if let Some(arn) = adopt_or_require_free(draft, wanted, &origin) {
        origin = Origin::Adopted;
        draft.plan.needs_fresher_reads |= draft.scene.has_just_undone_adoption;
        (arn, true)
    } else {
        if entity.path.as_deref() == Some("/") {
            let root = &draft.scene.guardrails.path;
            draft
                .warn(address, format!("`path: /` puts it at {root}, since settle creates everything below that path"));
        }
        (new_arn(draft, wanted, &token), false)
    };
    let tags = draft.tags(address, &entity.tags, &token);
    let identity = Identity {
        address: address.clone(),
        entity_type: *entity_type,
        token,
        entity: HeldEntity { arn, naming: entity.naming.clone(), path: wanted.path().into(), tags, adopted },
        origin,
        held,
        is_recent: draft.is_recent(held),
    };
    draft.identities.insert(address.clone(), identity);
}

/// The holding that goes on standing for the key, if any.
fn choose_among_held<'a>(draft: &mut Draft<'a>, wanted: &Wanted<'_>) -> (Option<&'a Holding>, Origin) {
    let has_wanted_name =
        |held: &HeldEntity| fixed_name(wanted.entity).is_some_and(|name| name.eq_ignore_ascii_case(held.name()));
    let mut candidates: Vec<_> = of_kind(draft.scene.holdings, Holding::entity)
        .filter(|(holding, _)| holding.address.section == wanted.address.section && holding.pending_undos.is_empty())
        .filter(|(holding, _)| !draft.identities.values().any(|taken| taken.token == holding.token))
        .filter(|(holding, held)| holding.address == wanted.address || has_wanted_name(held))
        .collect();
    // The wanted name comes first, and then live before replaced.
    candidates.sort_by_key(|(holding, held)| (!has_wanted_name(held), !holding.is_live()));
    let mut origin = Origin::New;
    for (holding, held) in candidates {
        let presence = presence(draft, holding);
        match reason_to_replace(draft, wanted, holding, held, presence) {
            None if presence == Presence::Ours => return (Some(holding), Origin::Held),
            None if holding.is_live() || has_wanted_name(held) => return (Some(holding), Origin::Vanished),
            Some(reason) if presence == Presence::Ours && has_wanted_name(held) => {
                let message = format!("{reason}, and a replacement cannot have the same name, {}", held.name());
                let hint = if holding.is_live() {
                    "Recreating a name breaks the grants and trusts that name it. Use a new name, or namePrefix.".into()
                } else {
                    format!("An earlier run left it behind. `settle retire {}` deletes it.", draft.scene.deployment)
                };
                draft.refuse(Kind::Invalid, &wanted.address, message, hint);
                return (Some(holding), Origin::Held);
            }
            Some(reason) if holding.is_live() && origin == Origin::New => {
                origin = Origin::Replacement { old: held.arn.clone(), reason: reason.into() };
            }
            Some(_) | None => {}
        }
    }
    (None, origin)
}

fn reason_to_replace(
    draft: &Draft<'_>,
    wanted: &Wanted<'_>,
    holding: &Holding,
    held: &HeldEntity,
    presence: Presence,
) -> Option<&'static str> {
    if presence == Presence::Recreated {
        Some("it was deleted and made again under its name, outside settle")
    } else if !wanted.is_named_as(held, draft.scene.deployment) {
        Some("a name cannot change")
    } else if !wanted.has_path_of(held, &draft.scene.guardrails.path) {
        Some("a path cannot change")
    } else {
        (wanted.must_replace)(holding)
    }
}

/// Returns the ARN of the entity to adopt. Without `adopt`, it refuses a fixed name that is taken.
fn adopt_or_require_free(draft: &mut Draft<'_>, wanted: &Wanted<'_>, origin: &Origin) -> Option<String> {
    let (name, address) = (fixed_name(wanted.entity)?, &wanted.address);
    let existing = find(draft, wanted.entity_type, name)?;
    if wanted.entity.adopt {
        draft.require_listed(GuardList::Adoptable, existing.arn, address);
        draft.require_unclaimed(&wanted.entity_type.target(name), address);
        return Some(existing.arn.into());
    }
    let message = if let Origin::Replacement { old, reason } = origin
        && name_in_arn(old).eq_ignore_ascii_case(name)
    {
        format!("{}: {reason}", existing.arn)
    } else if existing.is_tagged_for(draft.scene.deployment) {
        // A stale read may show one that we have just deleted. If it is really there, creating it will fail.
        return None;
    } else if let Some(owner) = draft.seen.claimants.get(&wanted.entity_type.target(name)) {
        let message = format!("the name {name} is taken by {}, which the deployment {owner} owns", existing.arn);
        let hint = format!(
            "Choose another name. To move it here, first take it out of that spec with `retain: true`, or run \
             `settle release {owner}`, and then adopt it."
        );
        draft.refuse(Kind::Conflict, address, message, hint);
        return None;
    } else {
        format!("the name {name} is taken by {}, which this deployment does not own", existing.arn)
    };
    draft.refuse(Kind::Conflict, address, message, "Choose another name, or take it over with `adopt: true`.");
    None
}

fn new_arn(draft: &Draft<'_>, wanted: &Wanted<'_>, token: &str) -> String {
    let (scene, suffix) = (draft.scene, &token[..Naming::SUFFIX_LENGTH]);
    let name = match &wanted.entity.naming {
        Naming::Fixed(name) => name.clone(),
        Naming::Prefix(prefix) => format!("{prefix}{suffix}"),
        Naming::Generated => {
            let stem = format!("{}-{}", scene.deployment, wanted.address.key);
            format!("{stem:.room$}-{suffix}", room = wanted.entity_type.max_name_length() - suffix.len() - 1)
        }
    };
    let resource_type = wanted.entity_type.noun().replace(' ', "-");
    let root = scene.guardrails.path.trim_end_matches('/');
    format!("arn:{}:iam::{}:{resource_type}{root}{}{name}", scene.account.partition, scene.account.id, wanted.path())
}

fn find<'a>(draft: &Draft<'a>, entity_type: EntityType, name_or_arn: &str) -> Option<FoundEntity<'a>> {
    let seen = draft.seen;
    Some(match entity_type {
        EntityType::Role => {
            let view = seen.role(name_or_arn)?;
            FoundEntity { arn: &view.arn, tags: &view.tags, id: Some(&view.id) }
        }
        EntityType::Policy => {
            let held =
                draft.scene.held(Holding::policy).find(|held| held.entity.name().eq_ignore_ascii_case(name_or_arn));
            let arn = held.map_or(name_or_arn, |held| &held.entity.arn);
            let view = seen.policies.get(arn).or(seen.policy_named(name_or_arn))?;
            FoundEntity { arn: &view.arn, tags: &view.tags, id: None }
        }
        EntityType::Profile => {
            let view = seen.profile(name_or_arn)?;
            FoundEntity { arn: &view.arn, tags: &view.tags, id: None }
        }
    })
}

/// What the reads show of a held role, policy or profile.
pub fn presence(draft: &Draft<'_>, holding: &Holding) -> Presence {
    let Some(found) = holding.typed_entity().and_then(|(entity_type, held)| find(draft, entity_type, &held.arn)) else {
        return Presence::Missing;
    };
    let held_id = holding.role().and_then(|role| role.id.as_ref());
    if found.tags.get(TOKEN_TAG) == Some(&holding.token) || (held_id.is_some() && held_id == found.id) {
        return Presence::Ours;
    }
    // A stale read may show an earlier entity of ours with this name, or this one from before its adoption.
    let may_be_earlier = found.is_tagged_for(draft.scene.deployment) || (holding.is_adopted() && held_id.is_none());
    if may_be_earlier && holding.is_recent(draft.scene.now) { Presence::Ours } else { Presence::Recreated }
}

/// Whether the entity still shows the token or the id of an adoption that could not be undone.
pub fn is_still_adopted(draft: &Draft<'_>, holding: &Holding) -> bool {
    presence(draft, &Holding { written_at: None, ..holding.clone() }) == Presence::Ours
}

/// Who owns an entity that has one of these fixed names and is not ours.
pub fn owner_questions<'e>(
    scene: &Scene<'_>,
    known: &Observed,
    entity_type: EntityType,
    entities: impl Iterator<Item = &'e Entity>,
) -> Vec<Question> {
    let is_foreign = |tags: &Tags| tags.get(DEPLOYMENT_TAG).is_some_and(|owner| owner != scene.deployment);
    let targets = entities.filter_map(fixed_name).map(|name| entity_type.target(name));
    targets.filter(|target| known.tags_of(target).is_some_and(is_foreign)).map(Question::Claimant).collect()
}

/// As [`presence`], but one that is too new for reads to show must still be deleted.
pub fn presence_for_removal(draft: &Draft<'_>, holding: &Holding) -> Presence {
    let presence = presence(draft, holding);
    if presence == Presence::Missing && holding.is_recent(draft.scene.now) { Presence::Ours } else { presence }
}

pub fn fixed_name(entity: &Entity) -> Option<&str> {
    if let Naming::Fixed(name) = &entity.naming { Some(name) } else { None }
}

/// What a deployment must claim for those of the entities that it adopts.
pub fn adoption_claims<'e>(entity_type: EntityType, entities: impl Iterator<Item = &'e Entity>) -> Vec<Target> {
    entities.filter(|entity| entity.adopt).filter_map(fixed_name).map(|name| entity_type.target(name)).collect()
}

impl Wanted<'_> {
    fn path(&self) -> &str {
        self.entity.path.as_deref().unwrap_or("/")
    }

    /// IAM's names ignore case, and the default prefix may be written out.
    fn is_named_as(&self, held: &HeldEntity, deployment: &str) -> bool {
        let prefix = |naming: &Naming| match naming {
            Naming::Fixed(_) => None,
            Naming::Prefix(prefix) => Some(prefix.to_ascii_lowercase()),
            Naming::Generated => Some(format!("{deployment}-{}-", self.address.key).to_ascii_lowercase()),
        };
        match fixed_name(self.entity) {
            Some(name) => name.eq_ignore_ascii_case(held.name()),
            None => prefix(&self.entity.naming) == prefix(&held.naming),
        }
    }

    /// A path may be given as IAM shows it, or below the installation's `root`. An adopted entity needs none.
    fn has_path_of(&self, held: &HeldEntity, root: &str) -> bool {
        let below_root = held.path_in_iam().strip_prefix(root.trim_end_matches('/'));
        [Some(held.path.as_str()), Some(held.path_in_iam()), below_root].contains(&Some(self.path()))
            || (held.adopted && self.entity.path.is_none())
    }
}

impl FoundEntity<'_> {
    fn is_tagged_for(&self, deployment: &str) -> bool {
        self.tags.get(DEPLOYMENT_TAG).is_some_and(|owner| owner == deployment)
    }
}
