use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use settle_spec::{Address, Instances, Section};

use crate::{
    kinds::association::plan::set_profile,
    model::{
        Change, HeldInstance, HeldResource, Holding, LaunchInstance, LaunchSettings, Op, Stage, Standing, Step, StepId,
        digest, of_kind, without_our_tags,
    },
    toolkit::{Deletion, Draft, Field, ProfileInUse, Removal, deletions_of},
};

const TERMINATIONS_PER_CALL: usize = 50;

struct Group<'a> {
    address: Address,
    spec: &'a Instances,
    profile: Option<ProfileInUse>,
}

pub fn plan(draft: &mut Draft<'_>) {
    // The first launch on each profile goes alone. While it waits or fails, the rest cost no calls.
    let mut first_launches: BTreeMap<Option<String>, StepId> = BTreeMap::new();
    for (key, spec) in &draft.scene.spec.instances {
        let address = Section::Instances.at(key);
        let profile = spec.instance_profile.as_ref().map(|reference| draft.use_profile(reference, &address));
        let group = Group { address, spec, profile };
        let mut launches = Vec::new();
        for index in 0..spec.count {
            let Some(launch) = plan_instance(draft, &group, index) else { continue };
            let profile_ready = draft.wait_for_profile(group.profile.as_ref(), &group.address);
            let id = draft.add(launch.after(profile_ready).after(first_launches.get(&group.profile_arn()).copied()));
            first_launches.entry(group.profile_arn()).or_insert(id);
            launches.push(id);
        }
        if !launches.is_empty() {
            draft.plan.launch_settings.insert(key.clone(), group.launch_settings());
            let confirm = Step::new(&group.address, Change::Check, format!("confirm {} running", launches.len()))
                .after(launches.clone())
                .op(Op::ConfirmInstances { launches, profile: group.profile_arn(), wait_for: spec.wait_for })
                .because("EC2 accepts a launch before it has worked");
            draft.add(confirm);
        }
    }
}

/// Holds the group's instance with this index. Returns its launch, unless an existing instance will do.
fn plan_instance(draft: &mut Draft<'_>, group: &Group<'_>, index: u32) -> Option<Step> {
    let (spec, address, shape) = (group.spec, &group.address, group.shape(index));
    let mut candidates: Vec<_> = of_kind(draft.scene.holdings, Holding::instance)
        .filter(|(holding, held)| holding.address == *address && held.index == index)
        .filter(|(holding, _)| holding.standing != Standing::Retiring)
        .collect();
    candidates.sort_by_key(|(holding, _)| !holding.is_live());
    // An instance cannot go back from listed security groups to the default one.
    let fits = |held: &HeldInstance| {
        held.shape == shape && (held.security_group_ids.is_empty() || !spec.security_group_ids.is_empty())
    };
    let (old, recorded) = candidates.iter().find(|(old, held)| fits(held) && is_alive(draft, old)).copied().unzip();
    let token = draft.token(old, &(address, index));
    let wanted = HeldInstance {
        index,
        id: recorded.and_then(|held| held.id.clone()),
        private_ip: recorded.and_then(|held| held.private_ip.clone()),
        shape,
        profile: group.profile_arn(),
        security_group_ids: sorted(&spec.security_group_ids),
        tags: draft.tags(address, &spec.tags, &token),
    };
    let mut launch_step = None;
    if let Some((old, recorded)) = old.zip(recorded) {
        update(draft, group, old, recorded, &wanted);
    } else {
        let replaced = candidates.first().copied().filter(|(holding, _)| holding.is_live());
        launch_step = Some(launch(draft, group, &token, &wanted, replaced));
    }
    draft.hold(old, &token, address, spec.lifecycle, HeldResource::Instance(wanted));
    launch_step
}

/// EC2 lists a terminated instance for about an hour, so a recent one that is not listed is too new to be seen.
fn is_alive(draft: &Draft<'_>, holding: &Holding) -> bool {
    let Some(id) = holding.instance().and_then(|held| held.id.as_ref()) else { return false };
    draft.seen.instances.get(id).map_or(holding.is_recent(draft.scene.now), |view| !view.state.is_ending())
}

fn launch(
    draft: &Draft<'_>,
    group: &Group<'_>,
    token: &str,
    wanted: &HeldInstance,
    replaced: Option<(&Holding, &HeldInstance)>,
) -> Step {
    let (change, before, reason) = match replaced {
        None => (Change::Create, Value::Null, format!("count is {}", group.spec.count)),
        Some((holding, _)) if !is_alive(draft, holding) => {
            (Change::Create, Value::Null, format!("{} was terminated outside settle", holding.describe()))
        }
        Some((_, held)) => {
            (Change::Replace, shown(held), format!("{} cannot change in place", differences(held, wanted)))
        }
    };
    // Each index starts with another subnet, which spreads the group over them.
    let mut subnet_ids = group.spec.subnet_ids.clone();
    subnet_ids.rotate_left(wanted.index as usize % group.spec.subnet_ids.len().max(1));
    let op = Op::Launch(LaunchInstance {
        group: group.address.key.clone(),
        token: token.into(),
        tags: wanted.tags.clone(),
        instance_types: group.spec.instance_types.clone(),
        subnet_ids,
    });
    Step::new(&group.address, change, format!("launch instance {}", wanted.index))
        .op(op)
        .undo(Op::Terminate { ids: Vec::new(), tokens: vec![token.into()] })
        .writes(token)
        .shows(before, shown(wanted))
        .because(reason)
}

/// Names the fields that force a replacement. If the shapes are equal, it can only be the security groups.
fn differences(old: &HeldInstance, new: &HeldInstance) -> String {
    let mut fields: BTreeSet<_> = old.shape.keys().chain(new.shape.keys()).map(String::as_str).collect();
    fields.retain(|field| old.shape.get(*field) != new.shape.get(*field));
    if fields.is_empty() { "securityGroupIds".into() } else { Vec::from_iter(fields).join(", ") }
}

fn update(draft: &mut Draft<'_>, group: &Group<'_>, holding: &Holding, held: &HeldInstance, wanted: &HeldInstance) {
    let (instance, recent) = (held.id.clone().unwrap_or_default(), holding.is_recent(draft.scene.now));
    let view = draft.seen.instances.get(&instance);
    let step = |summary: &str| {
        Step::new(&group.address, Change::Update, format!("{summary} of {instance}")).writes(&holding.token)
    };

    let observed = view.map_or(&held.tags, |view| &view.tags);
    let field = Field { wanted: &wanted.tags, observed, recorded: Some(&held.tags), recent };
    if let Some(step) = field.retag(step("set the tags"), |tags| Op::RetagInstance { instance: instance.clone(), tags })
    {
        draft.add(step);
    }

    // With no groups listed, an instance has whichever EC2 gave it.
    let observed = sorted(view.map_or(&held.security_group_ids, |view| &view.security_group_ids));
    let recorded = if held.security_group_ids.is_empty() { &observed } else { &held.security_group_ids };
    let field = Field { wanted: &wanted.security_group_ids, observed: &observed, recorded: Some(recorded), recent };
    if let Some(edit) = field.edit().filter(|_| !wanted.security_group_ids.is_empty()) {
        let set = |groups: &Vec<String>| Op::SetSecurityGroups { instance: instance.clone(), groups: groups.clone() };
        let step = step("set the security groups")
            .op(set(field.wanted))
            .undo(edit.prior.filter(|prior| !prior.is_empty()).map(set))
            .shows(json!({"securityGroupIds": edit.before}), json!({"securityGroupIds": field.wanted}))
            .because(edit.reason);
        draft.add(step);
    }

    // If the spec has never named a profile, one that came from a launch template is left alone.
    if wanted.profile.is_some() || held.profile.is_some() {
        let observed = view.map_or(&held.profile, |view| &view.profile);
        let field = Field { wanted: &wanted.profile, observed, recorded: Some(&held.profile), recent };
        set_profile(draft, step("set the profile"), &instance, &field, group.profile.as_ref());
    }
}

/// Terminates each group's instances together.
pub fn terminate(removal: &mut Removal<'_, '_>, deletions: &[Deletion<'_>]) {
    let mut batches: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (deletion, held) in deletions_of(deletions, Holding::instance) {
        // An instance without an id gets a step to itself, because a step remembers only one id that it has found.
        let own_step = held.id.is_none().then_some(&deletion.holding.token);
        let batch = (&deletion.holding.address, deletion.stage == Stage::Tidy, own_step);
        batches.entry(batch).or_default().push((deletion, held));
    }
    for batch in batches.values().flat_map(|batch| batch.chunks(TERMINATIONS_PER_CALL)) {
        let (first, _) = batch[0];
        let ids: Vec<_> = batch.iter().filter_map(|(_, held)| held.id.clone()).collect();
        let tokens = if ids.is_empty() { vec![first.holding.token.clone()] } else { Vec::new() };
        let summary = match batch.len() {
            1 => format!("terminate {}", first.holding.describe()),
            count => format!("terminate {count} instances"),
        };
        let mut step = first.step(Change::Terminate, summary).shows(json!({"ids": ids}), Value::Null);
        for (deletion, _) in batch {
            step = step.removes(&deletion.holding.token);
        }
        let id = removal.add(step.op(Op::Terminate { ids, tokens }));
        for profile in batch.iter().filter_map(|(_, held)| held.profile.as_ref()) {
            removal.note_freed(profile, id);
        }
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
    fields["tags"] = json!(without_our_tags(&instance.tags));
    fields
}

impl Group<'_> {
    fn profile_arn(&self) -> Option<String> {
        self.profile.as_ref().map(|profile| profile.arn.clone())
    }

    /// The fields that cannot change in place. Only the first type and the index's own subnet count. The others are
    /// fallbacks, and may change freely.
    fn shape(&self, index: u32) -> BTreeMap<String, Value> {
        let spec = self.spec;
        let fields = [
            ("imageId", json!(spec.image_id)),
            ("instanceType", json!(spec.instance_types.first())),
            ("subnetId", json!(spec.subnet_ids.iter().cycle().nth(index as usize))),
            ("keyName", json!(spec.key_name)),
            // User data may hold secrets, and a plan is shown widely.
            ("userData", json!(spec.user_data.as_ref().map(|text| format!("sha256:{}", digest(text, 16))))),
            ("rootVolume", without_nulls(json!(spec.root_volume))),
            ("launchTemplate", without_nulls(json!(spec.launch_template))),
            ("metadataOptions", without_nulls(json!(spec.metadata_options))),
        ];
        fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.into(), value)).collect()
    }

    fn launch_settings(&self) -> LaunchSettings {
        let spec = self.spec.clone();
        LaunchSettings {
            image_id: spec.image_id,
            profile: self.profile_arn(),
            security_group_ids: spec.security_group_ids,
            key_name: spec.key_name,
            user_data: spec.user_data,
            root_volume: spec.root_volume,
            launch_template: spec.launch_template,
            metadata_options: spec.metadata_options,
        }
    }
}

/// Leaves out unset fields, so that one which a later release adds does not replace every instance.
fn without_nulls(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    value
}
