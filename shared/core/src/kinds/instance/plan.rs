use std::collections::BTreeMap;

use serde_json::{Value, json};
use settle_spec::{Address, Instances, Section};

use crate::kinds::association::plan as associations;
use crate::toolkit::{Draft, field::Field, identity::users_tags};
use crate::{
    api::Change,
    digest::digest,
    inventory::{HeldInstance, Holding, Standing, Thing},
    op::{LaunchInstance, Op},
    plan::{Step, StepId},
    ports::{InstanceView, LaunchSettings},
};

struct Group<'a> {
    address: Address,
    spec: &'a Instances,
    /// The profile's ARN, and its role's.
    profile: Option<(String, Option<String>)>,
}

pub fn plan(draft: &mut Draft<'_>) {
    // The first launch on a profile goes alone. While it waits or fails, the rest cost no calls.
    let mut probes: BTreeMap<Option<String>, StepId> = BTreeMap::new();
    for (key, spec) in &draft.scene.spec.instances {
        let address = Section::Instances.at(key);
        let profile = spec.instance_profile.as_ref().map(|reference| draft.profile(reference, &address));
        let group = Group { address, spec, profile };
        let mut launches = Vec::new();
        for index in 0..spec.count {
            let Some(step) = plan_instance(draft, &group, index) else { continue };
            let ready = group.profile.as_ref().map(|profile| draft.profile_ready(profile, &group.address));
            let probe = probes.get(&group.profile_arn()).copied();
            let id = draft.add(step.after(ready.unwrap_or_default()).after(probe));
            probes.entry(group.profile_arn()).or_insert(id);
            launches.push(id);
        }
        if !launches.is_empty() {
            draft.plan.launch_settings.insert(key.clone(), group.launch_settings());
            let op = Op::ConfirmInstances {
                launches: launches.clone(),
                profile: group.profile_arn(),
                wait_for: spec.wait_for,
            };
            let step = Step::new(&group.address, Change::Check, format!("confirm {} running", launches.len())).op(op);
            draft.add(step.after(launches).because("EC2 accepts a launch before it has worked"));
        }
    }
}

/// Returns the launch, if the index needs one.
fn plan_instance(draft: &mut Draft<'_>, group: &Group<'_>, index: u32) -> Option<Step> {
    let (scene, spec, address) = (draft.scene, group.spec, &group.address);
    let shape = group.shape(index);
    let mut namesakes: Vec<_> = (scene.holdings.iter().filter(|holding| holding.address == *address))
        .filter_map(|holding| Some((holding, holding.instance().filter(|held| held.index == index)?)))
        .filter(|(holding, _)| holding.standing != Standing::Retiring)
        .collect();
    namesakes.sort_by_key(|(holding, _)| !holding.is_live());
    // An instance cannot go back from listed security groups to the default one.
    let fits = |held: &HeldInstance| {
        held.shape == shape && (held.security_group_ids.is_empty() || !spec.security_group_ids.is_empty())
    };
    let kept = namesakes.iter().find(|(holding, held)| fits(held) && is_alive(draft, holding)).copied();
    let token = kept.map_or_else(|| draft.new_token(&(address, index)), |(holding, _)| holding.token.clone());
    let wanted = HeldInstance {
        index,
        id: kept.and_then(|(_, held)| held.id.clone()),
        private_ip: kept.and_then(|(_, held)| held.private_ip.clone()),
        shape: shape.clone(),
        profile: group.profile_arn(),
        security_group_ids: sorted(&spec.security_group_ids),
        tags: draft.tags(address, &spec.tags, &token),
    };
    let launch = match kept {
        Some((holding, held)) => {
            update(draft, group, holding, held, &wanted);
            None
        }
        None => Some(launch(draft, group, &token, &wanted, namesakes.first().filter(|(old, _)| old.is_live()))),
    };
    draft.hold(kept.map(|(holding, _)| holding), &token, address, spec.lifecycle, Thing::Instance(wanted));
    launch
}

/// A terminated instance is listed for about an hour, so one that is missing and recent is merely new.
pub fn is_alive(draft: &Draft<'_>, holding: &Holding) -> bool {
    let Some(id) = holding.instance().and_then(|held| held.id.as_ref()) else { return false };
    draft.seen.instances.get(id).map_or(holding.is_recent(draft.scene.now), |view| !view.state.is_ending())
}

fn launch(
    draft: &Draft<'_>,
    group: &Group<'_>,
    token: &str,
    wanted: &HeldInstance,
    old: Option<&(&Holding, &HeldInstance)>,
) -> Step {
    let (change, before, reason) = match old {
        None => (Change::Create, Value::Null, format!("count is {}", group.spec.count)),
        Some((holding, _)) if !is_alive(draft, holding) => {
            (Change::Create, Value::Null, format!("{} was terminated outside settle", holding.describe()))
        }
        Some((_, held)) => {
            let mut fields: Vec<_> = held.shape.keys().chain(wanted.shape.keys()).map(String::as_str).collect();
            fields.retain(|field| held.shape.get(*field) != wanted.shape.get(*field));
            fields.sort_unstable();
            fields.dedup();
            let fields = if fields.is_empty() { "securityGroupIds".into() } else { fields.join(", ") };
            (Change::Replace, shown(held), format!("{fields} cannot change in place"))
        }
    };
    let mut subnet_ids = group.spec.subnet_ids.clone();
    let home = wanted.index as usize % subnet_ids.len().max(1);
    subnet_ids.rotate_left(home);
    let op = Op::Launch(LaunchInstance {
        group: group.address.key.clone(),
        token: token.into(),
        tags: wanted.tags.clone(),
        instance_types: group.spec.instance_types.clone(),
        subnet_ids,
    });
    (Step::new(&group.address, change, format!("launch instance {}", wanted.index)).writes(token).op(op))
        .undo(Op::Terminate { ids: Vec::new(), tokens: vec![token.into()] })
        .shows(before, shown(wanted))
        .because(reason)
}

fn update(draft: &mut Draft<'_>, group: &Group<'_>, holding: &Holding, held: &HeldInstance, wanted: &HeldInstance) {
    let (instance, recent) = (held.id.clone().unwrap_or_default(), holding.is_recent(draft.scene.now));
    let view: Option<&InstanceView> = draft.seen.instances.get(&instance);
    let step = |summary: &str| {
        Step::new(&group.address, Change::Update, format!("{summary} of {instance}")).writes(&holding.token)
    };

    let observed = view.map_or(&held.tags, |view| &view.tags);
    if let Some(tags) = (Field { wanted: &wanted.tags, observed, recorded: Some(&held.tags), recent }).retagging() {
        let op = |tags| Op::RetagInstance { instance: instance.clone(), tags };
        let step = step("set the tags").op(op(tags.edit)).undo(tags.undo.map(op));
        draft.add(step.shows(tags.before, tags.after).because(tags.reason));
    }

    let observed = sorted(view.map_or(&held.security_group_ids, |view| &view.security_group_ids));
    let recorded = if held.security_group_ids.is_empty() { &observed } else { &held.security_group_ids };
    let field = Field { wanted: &wanted.security_group_ids, observed: &observed, recorded: Some(recorded), recent };
    if let Some(edit) = field.edit().filter(|_| !wanted.security_group_ids.is_empty()) {
        let op = |groups: &Vec<String>| Op::SetSecurityGroups { instance: instance.clone(), groups: groups.clone() };
        let step =
            step("set the security groups").op(op(field.wanted)).undo(edit.prior.filter(|p| !p.is_empty()).map(op));
        let shown = |groups| json!({"securityGroupIds": groups});
        draft.add(step.shows(shown(edit.before), shown(field.wanted)).because(edit.reason));
    }

    // With no profile in the spec, then or now, one from a launch template is none of our business.
    if wanted.profile.is_some() || held.profile.is_some() {
        let observed = view.map_or(&held.profile, |view| &view.profile);
        let field = Field { wanted: &wanted.profile, observed, recorded: Some(&held.profile), recent };
        associations::set_profile(draft, step("set the profile"), &instance, &field, group.profile.as_ref());
    }
}

fn sorted(groups: &[String]) -> Vec<String> {
    let mut groups = groups.to_vec();
    groups.sort();
    groups
}

fn shown(instance: &HeldInstance) -> Value {
    let mut fields = json!(instance.shape);
    fields["instanceProfile"] = json!(instance.profile);
    fields["securityGroupIds"] = json!(Some(&instance.security_group_ids).filter(|groups| !groups.is_empty()));
    fields["tags"] = json!(users_tags(&instance.tags));
    fields
}

impl Group<'_> {
    fn profile_arn(&self) -> Option<String> {
        self.profile.as_ref().map(|(arn, _)| arn.clone())
    }

    /// Holds the first type and the index's own subnet only: the others are fallbacks, and may change freely.
    fn shape(&self, index: u32) -> BTreeMap<String, Value> {
        let spec = self.spec;
        let fields = [
            ("imageId", json!(spec.image_id)),
            ("instanceType", json!(spec.instance_types.first())),
            ("subnetId", json!(spec.subnet_ids.iter().cycle().nth(index as usize))),
            ("keyName", json!(spec.key_name)),
            // It may hold secrets, and a plan is shown widely.
            ("userData", json!(spec.user_data.as_ref().map(|text| format!("sha256:{}", digest(text, 16))))),
            ("rootVolume", without_nulls(json!(spec.root_volume))),
            ("launchTemplate", without_nulls(json!(spec.launch_template))),
            ("metadataOptions", without_nulls(json!(spec.metadata_options))),
        ];
        fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.into(), value)).collect()
    }

    fn launch_settings(&self) -> LaunchSettings {
        let Instances {
            image_id,
            security_group_ids,
            key_name,
            user_data,
            root_volume,
            launch_template,
            metadata_options,
            ..
        } = self.spec.clone();
        let profile = self.profile_arn();
        LaunchSettings {
            image_id,
            profile,
            security_group_ids,
            key_name,
            user_data,
            root_volume,
            launch_template,
            metadata_options,
        }
    }
}

/// So that a field which a later release adds does not replace every instance.
fn without_nulls(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    value
}
