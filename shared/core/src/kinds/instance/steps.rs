use settle_spec::WaitFor;

use crate::toolkit::{Attempt, Halt, Pause, StepResult, diagnosis};
use crate::{
    Class, Fault, Kind, classify,
    digest::digest,
    inventory::TOKEN_TAG,
    limits::{LONG_GRACE, RECENT, SHORT_GRACE},
    op::{LaunchInstance, TagEdit},
    plan::StepId,
    ports::{AssociationState, AwsError, InstanceFilter, InstanceState, InstanceView, Launch, LaunchSettings},
    store::Journal,
    target::Target,
};

pub async fn launch(at: &mut Attempt<'_>, op: &LaunchInstance) -> StepResult {
    let (ec2, settings) = (at.env.ec2(), &at.plan.launch_settings[&op.group]);
    let root_device = root_device(at, settings).await?;
    let choices = choices(op);
    loop {
        let (instance_type, subnet_id) = choices[at.entry.memo.choice];
        let launch = Launch {
            client_token: digest(&(&at.run.id, &op.token, instance_type, subnet_id), 48),
            instance_type,
            subnet_id,
            root_device_name: root_device.as_deref(),
            tags: &op.tags,
            settings,
        };
        let error = match at.write(ec2.run_instance(&launch)).await {
            Ok(instance) => return launched(at, instance),
            Err(error) => error,
        };
        let class = classify(&error);
        if !matches!(class, Class::Capacity | Class::TokenUsed) {
            return Err(diagnosis::profile(at, settings.profile.as_deref(), error).await?);
        }
        // A token holds within one zone only, so an earlier call must be accounted for before another is tried.
        if at.entry.in_doubt_until.is_some_and(|until| at.env.now() < until) {
            return Pause::transition("an unanswered launch may yet take effect").on(&error).halt();
        }
        if at.has_tried() || class == Class::TokenUsed {
            let tagged = InstanceFilter::Tag { key: TOKEN_TAG, values: std::slice::from_ref(&op.token) };
            if let Some(instance) = ec2.instances(tagged).await?.into_iter().find(|found| !found.state.is_ending()) {
                return launched(at, instance);
            }
        }
        if class == Class::TokenUsed || at.entry.memo.choice + 1 == choices.len() {
            return Err(exhausted(op, error).into());
        }
        at.entry.memo.choice += 1;
        at.remember().await?;
        if at.is_out_of_time() {
            return Pause::transition("EC2 has no capacity; trying the next type or subnet").on(&error).halt();
        }
    }
}

fn launched(at: &mut Attempt<'_>, instance: InstanceView) -> StepResult {
    at.entry.wrote = true;
    at.entry.memo.made = Some(instance.id);
    Ok(())
}

fn choices(op: &LaunchInstance) -> Vec<(Option<&str>, Option<&str>)> {
    fn or_default(list: &[String]) -> Vec<Option<&str>> {
        if list.is_empty() { vec![None] } else { list.iter().map(|item| Some(item.as_str())).collect() }
    }
    let subnets = or_default(&op.subnet_ids);
    or_default(&op.instance_types).into_iter().flat_map(|t| subnets.iter().map(move |&subnet| (t, subnet))).collect()
}

fn exhausted(op: &LaunchInstance, error: AwsError) -> Fault {
    let mut fault = Fault::from(error);
    if fault.kind == Kind::Capacity && !op.instance_types.is_empty() {
        let subnets = if op.subnet_ids.is_empty() { "the default subnet".into() } else { op.subnet_ids.join(", ") };
        fault.message += &format!(" (tried {} in {subnets})", op.instance_types.join(", "));
    }
    fault
}

/// Kept in the memo, because every call with one client token must have the same parameters.
async fn root_device(at: &mut Attempt<'_>, settings: &LaunchSettings) -> Result<Option<String>, Halt> {
    let Some(volume) = &settings.root_volume else { return Ok(None) };
    if let (None, None, Some(image)) = (&volume.device_name, &at.entry.memo.root_device, &settings.image_id) {
        at.entry.memo.root_device = Some(at.env.ec2().root_device_name(image).await?);
    }
    Ok(volume.device_name.clone().or_else(|| at.entry.memo.root_device.clone()))
}

pub async fn confirm(
    at: &mut Attempt<'_>,
    launches: &[StepId],
    profile: Option<&str>,
    wait_for: WaitFor,
) -> StepResult {
    let ec2 = at.env.ec2();
    let journal = Journal::load(at.env, &at.run.id).await?;
    let ids: Vec<_> = launches.iter().filter_map(|step| journal.forward.get(step)?.memo.made.clone()).collect();
    let instances = ec2.instances(InstanceFilter::Ids(&ids)).await?;
    if let Some(dead) = instances.iter().find(|i| !matches!(i.state, InstanceState::Pending | InstanceState::Running)) {
        let kind = if dead.state_reason.contains("Insufficient") { Kind::Capacity } else { Kind::Invalid };
        let fault = kind.fault(format!("{} stopped or ended right after its launch: {}", dead.id, dead.state_reason));
        return Err(fault
            .hint("Check the image, the volume's KMS key, and whether the user data shuts it down.")
            .into());
    }
    let running = instances.iter().filter(|instance| instance.state == InstanceState::Running).count();
    if running < ids.len() {
        return Pause::transition(format!("EC2 is starting the instances, {running} of {} running", ids.len())).halt();
    }
    at.entry.memo.private_ips = instances.into_iter().filter_map(|i| Some((i.id, i.private_ip?))).collect();
    if let Some(profile) = profile {
        confirm_profile(at, &ids, profile).await?;
    }
    if wait_for == WaitFor::StatusOk && ec2.instances_with_status_ok(&ids).await?.len() < ids.len() {
        return Pause::transition("the instances' status checks have not passed yet").halt();
    }
    Ok(())
}

/// EC2 has been seen to accept a launch and drop its profile, so a missing association is made again.
async fn confirm_profile(at: &mut Attempt<'_>, ids: &[String], profile: &str) -> StepResult {
    let ec2 = at.env.ec2();
    let associations = ec2.associations(ids).await?;
    let has = |id: &String, state| {
        associations.iter().any(|a| a.instance_id == *id && a.profile == profile && a.state == state)
    };
    let waiting: Vec<_> = ids.iter().filter(|id| !has(id, AssociationState::Associated)).collect();
    if waiting.is_empty() {
        return Ok(());
    }
    let pause = || Pause::propagation("EC2 has not associated the profile yet");
    at.wait_then_go_on(pause(), SHORT_GRACE)?;
    for id in waiting.into_iter().filter(|id| !has(id, AssociationState::Associating)) {
        match at.write(ec2.associate(id, profile)).await {
            Err(error) if classify(&error) != Class::AssociationChanged => {
                return Err(diagnosis::profile(at, Some(profile), error).await?);
            }
            _ => {}
        }
    }
    pause().halt()
}

pub async fn set_security_groups(at: &mut Attempt<'_>, instance: &str, groups: &[String]) -> StepResult {
    Ok(at.write(at.env.ec2().set_security_groups(instance, groups)).await?)
}

pub async fn retag(at: &mut Attempt<'_>, instance: &str, edit: &TagEdit) -> StepResult {
    let ec2 = at.env.ec2();
    if !edit.remove.is_empty() {
        at.write(ec2.delete_tags(instance, &edit.remove)).await?;
    }
    if !edit.set.is_empty() {
        at.write(ec2.create_tags(instance, &edit.set)).await?;
    }
    Ok(())
}

pub async fn terminate(at: &mut Attempt<'_>, ids: &[String], tokens: &[String]) -> StepResult {
    let ec2 = at.env.ec2();
    let launched = at.undoing.as_ref().and_then(|forward| forward.memo.made.clone());
    let mut ids: Vec<_> = ids.iter().cloned().chain(launched.clone()).collect();
    if launched.is_none() && !tokens.is_empty() {
        let tagged = ec2.instances(InstanceFilter::Tag { key: TOKEN_TAG, values: tokens }).await?;
        ids.extend(tagged.into_iter().map(|instance| instance.id).chain(at.entry.memo.made.clone()));
        ids.dedup();
        at.entry.memo.made = ids.last().cloned();
    }
    if ids.is_empty() {
        return Ok(());
    }
    let seen = ec2.instances(InstanceFilter::Ids(&ids)).await?;
    let state = |id: &String| seen.iter().find(|instance| instance.id == *id).map(|instance| instance.state);
    // One that no read shows is long gone, or too new to be seen.
    let is_new = |id: &String| at.undoing.is_some() || at.is_fresh(&Target::instance(id));
    let alive: Vec<_> = ids.iter().filter(|id| state(id).map_or(is_new(id), |s| !s.is_ending())).cloned().collect();
    let is_over = |id| state(id).map_or(!is_new(id), |state| state == InstanceState::Terminated);
    if ids.iter().all(is_over) {
        return Ok(());
    }
    if !alive.is_empty() && !at.entry.wrote {
        // The right to terminate depends on our tags, so an instance that EC2 cannot see yet may be a denial too.
        let has_unseen = alive.iter().any(|id| state(id).is_none());
        match at.write(ec2.terminate(&alive)).await {
            Err(error)
                if classify(&error) == Class::NotFound || has_unseen && error.code == "UnauthorizedOperation" =>
            {
                at.entry.memo.unseen = true;
                return at.wait_then_go_on(Pause::propagation("EC2 cannot see the instance yet").on(&error), RECENT);
            }
            other => other?,
        }
        at.entry.memo.unseen = false;
    }
    let pause = Pause::transition("EC2 is terminating the instances");
    if ids.iter().filter_map(state).all(|state| state == InstanceState::Terminated) {
        return at.wait_then_go_on(pause, LONG_GRACE);
    }
    pause.halt()
}
