use std::collections::BTreeMap;

use serde_json::{Value, json};
use settle_spec::{Address, Instances, Section};

use super::{
    shape,
    update::{Update, sorted},
};
use crate::{
    model::{
        Change, HeldInstance, HeldResource, Holding, Kind, LaunchInstance, LaunchSettings, Op, Stage, Standing, Step,
        StepId, of_kind, without_our_tags,
    },
    toolkit::{Deletion, Draft, ProfileInUse, Removal, deletions_of},
};

const TERMINATIONS_PER_CALL: usize = 50;

struct Group<'a> {
    address: Address,
    spec: &'a Instances,
    profile: Option<ProfileInUse>,
    /// One for each index.
    subnets: Vec<Option<&'a str>>,
}

pub fn plan(draft: &mut Draft<'_>) {
    // The first launch on each profile goes alone. While it waits or fails, the rest cost no calls.
    let mut first_launches: BTreeMap<Option<String>, StepId> = BTreeMap::new();
    for (key, spec) in &draft.scene.spec.instances {
        let address = Section::Instances.at(key);
        let profile = spec.instance_profile.as_ref().map(|reference| draft.use_profile(reference, &address));
        let live = draft.scene.holdings.iter().filter(|holding| holding.address == address && holding.is_live());
        let subnets = shape::subnets(spec, live.filter_map(Holding::instance));
        let group = Group { address, spec, profile, subnets };
        let mut launches = Vec::new();
        for index in 0..spec.count {
            let Some(launch) = plan_instance(draft, &group, index) else { continue };
            let profile_ready = draft.wait_for_profile(group.profile.as_ref(), &group.address);
            let id = draft.add(launch.after(profile_ready).after(first_launches.get(&group.profile_arn()).copied()));
            first_launches.entry(group.profile_arn()).or_insert(id);
            launches.push(id);
        }
        if !launches.is_empty() {
            require_one_network(draft, &group);
            draft.plan.launch_settings.insert(key.clone(), group.launch_settings());
            let confirm = Step::new(&group.address, Change::Check, format!("confirm {} running", launches.len()))
                .after(launches.clone())
                .op(Op::ConfirmInstances { launches, profile: group.profile_arn(), wait_for: spec.wait_for })
                .because("EC2 accepts a launch before it has worked");
            draft.add(confirm);
        }
    }
}

/// EC2 takes a subnet and security groups either on a template's network interfaces or beside them, never both.
fn require_one_network(draft: &mut Draft<'_>, group: &Group<'_>) {
    if !draft.seen.launch_templates.get(&group.address.key).is_some_and(|template| template.has_network_interfaces) {
        return;
    }
    for (field, ids) in [("subnetIds", &group.spec.subnet_ids), ("securityGroupIds", &group.spec.security_group_ids)] {
        if !ids.is_empty() {
            let message = format!("its launch template has network interfaces, and EC2 then takes no `{field}`");
            draft.refuse(
                Kind::Invalid,
                &group.address,
                message,
                format!("Remove `{field}`, and set that in the template."),
            );
        }
    }
}

/// Holds the group's instance with this index. Returns its launch, unless an existing instance will do.
fn plan_instance(draft: &mut Draft<'_>, group: &Group<'_>, index: u32) -> Option<Step> {
    let (spec, address, shape) = (group.spec, &group.address, shape::of(group.spec, group.subnets[index as usize]));
    let mut candidates: Vec<_> = of_kind(draft.scene.holdings, Holding::instance)
        .filter(|(holding, held)| holding.address == *address && held.index == index)
        .filter(|(holding, _)| holding.standing != Standing::Retiring)
        .collect();
    candidates.sort_by_key(|(holding, _)| !holding.is_live());
    let fits = |held: &HeldInstance| differences(draft, held, &shape).is_empty();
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
        Update { address, holding: old, held: recorded, wanted: &wanted, profile: group.profile.as_ref() }.plan(draft);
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
        Some((_, held)) => (
            Change::Replace,
            shown(held),
            format!("{} cannot change in place", differences(draft, held, &wanted.shape).join(", ")),
        ),
    };
    // Each instance starts with its own subnet, which spreads the group over them.
    let mut subnet_ids = group.spec.subnet_ids.clone();
    let own = subnet_ids.iter().position(|subnet| Some(subnet.as_str()) == shape::subnet(&wanted.shape));
    subnet_ids.rotate_left(own.unwrap_or(0));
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

fn differences<'a>(draft: &Draft<'_>, held: &'a HeldInstance, wanted: &'a shape::Shape) -> Vec<&'a str> {
    shape::differences(&held.shape, wanted, held.id.as_ref().and_then(|id| draft.seen.instance_details.get(id)))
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
