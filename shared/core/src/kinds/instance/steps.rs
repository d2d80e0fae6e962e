use settle_spec::WaitFor;

use crate::{
    classify::Class,
    env::Env,
    model::{
        AssociationState, AwsError, AwsResult, Fault, InstanceFilter, InstanceState, InstanceView, Journal, Kind,
        LONG_GRACE, Launch, LaunchInstance, LaunchSettings, RECENT, SHORT_GRACE, StepId, TOKEN_TAG, Target, WaitReason,
        digest,
    },
    ports::Ec2Reader,
    toolkit::{Attempt, Halt, Obstacle, Pause, StepResult, diagnose_profile},
};

pub async fn launch(attempt: &mut Attempt<'_>, op: &LaunchInstance) -> StepResult {
    let (ec2, settings) = (attempt.env.ec2(), &attempt.plan.launch_settings[&op.group]);
    let root_device = root_device(attempt, settings).await?;
    let choices = choices(op);
    loop {
        let (instance_type, subnet_id) = choices[attempt.entry.memo.choice];
        let launch = Launch {
            client_token: digest(&(&attempt.run.id, &op.token, instance_type, subnet_id), 48),
            instance_type,
            subnet_id,
            root_device_name: root_device.as_deref(),
            tags: &op.tags,
            settings,
        };
        let error = match attempt.write(ec2.run_instance(&launch)).await {
            Ok(instance) => return record_launch(attempt, instance),
            Err(error) => error,
        };
        let is_token_used = error.is(Class::TokenUsed);
        // The quota of vCPUs is one for each group of families, so another type may be within its own.
        if !is_token_used && !error.is(Class::Capacity) && error.code != "VcpuLimitExceeded" {
            return Err(diagnose_profile(attempt, settings.profile.as_deref(), error).await?);
        }
        // A client token covers one zone only. So before another subnet is tried, no earlier call may have worked.
        if attempt.entry.in_doubt_until.is_some_and(|until| attempt.env.now() < until) {
            return Pause::new(WaitReason::LaunchInDoubt).on(&error).halt();
        }
        if (attempt.has_tried() || is_token_used)
            && let Some(instance) = find_by_token(ec2, &op.token).await?
        {
            return record_launch(attempt, instance);
        }
        if is_token_used || attempt.entry.memo.choice + 1 == choices.len() {
            return Err(no_choice_left(op, error).into());
        }
        attempt.entry.memo.choice += 1;
        attempt.save_memo().await?;
        if attempt.is_out_of_time() {
            return Pause::new(WaitReason::NoCapacity).on(&error).halt();
        }
    }
}

/// The instance that has this token in its tags, unless it is shutting down or terminated.
pub async fn find_by_token(ec2: &dyn Ec2Reader, token: &str) -> AwsResult<Option<InstanceView>> {
    let tagged = ec2.instances(InstanceFilter::Tag { key: TOKEN_TAG, values: &[token.into()] }).await?;
    Ok(tagged.into_iter().find(|view| !view.state.is_ending()))
}

/// The instances that have one of the profiles and are not terminated.
pub async fn instances_on(env: &Env, profiles: &[String]) -> AwsResult<Vec<Obstacle>> {
    let mut instances = env.ec2_reader().instances(InstanceFilter::Profiles(profiles)).await?;
    instances.retain(|view| view.state != InstanceState::Terminated);
    let obstacle = |InstanceView { id, .. }| {
        Obstacle::new(format!("the instance {id}"), format!("Give {id} another profile, or terminate it."))
    };
    Ok(instances.into_iter().map(obstacle).collect())
}

fn record_launch(attempt: &mut Attempt<'_>, instance: InstanceView) -> StepResult {
    attempt.entry.wrote = true;
    attempt.entry.memo.made = Some(instance.id);
    Ok(())
}

/// Each pair of an instance type and a subnet, in the order in which they are tried. `None` leaves it to EC2.
fn choices(op: &LaunchInstance) -> Vec<(Option<&str>, Option<&str>)> {
    fn or_default(list: &[String]) -> Vec<Option<&str>> {
        if list.is_empty() { vec![None] } else { list.iter().map(|item| Some(item.as_str())).collect() }
    }
    let subnets = or_default(&op.subnet_ids);
    or_default(&op.instance_types)
        .into_iter()
        .flat_map(|instance_type| subnets.iter().map(move |&subnet| (instance_type, subnet)))
        .collect()
}

fn no_choice_left(op: &LaunchInstance, error: AwsError) -> Fault {
    let mut fault = Fault::from(error);
    if fault.kind == Kind::Capacity && !op.instance_types.is_empty() {
        let subnets = if op.subnet_ids.is_empty() { "the default subnet".into() } else { op.subnet_ids.join(", ") };
        fault.message += &format!(" (tried {} in {subnets})", op.instance_types.join(", "));
    }
    fault
}

/// The image's answer is kept in the memo, because every call with one client token must have the same parameters.
async fn root_device(attempt: &mut Attempt<'_>, settings: &LaunchSettings) -> Result<Option<String>, Halt> {
    let Some(volume) = &settings.root_volume else { return Ok(None) };
    if let (None, None, Some(image)) = (&volume.device_name, &attempt.entry.memo.root_device, &settings.image_id) {
        attempt.entry.memo.root_device = Some(attempt.env.ec2().root_device_name(image).await?);
    }
    Ok(volume.device_name.clone().or_else(|| attempt.entry.memo.root_device.clone()))
}

pub async fn confirm(
    attempt: &mut Attempt<'_>,
    launches: &[StepId],
    profile: Option<&str>,
    wait_for: WaitFor,
) -> StepResult {
    let ec2 = attempt.env.ec2();
    let journal = Journal::load(attempt.env, &attempt.run.id).await?;
    let ids: Vec<_> = launches.iter().filter_map(|step| journal.forward.get(step)?.memo.made.clone()).collect();
    let instances = ec2.instances(InstanceFilter::Ids(&ids)).await?;
    let is_up = |view: &InstanceView| matches!(view.state, InstanceState::Pending | InstanceState::Running);
    if let Some(dead) = instances.iter().find(|view| !is_up(view)) {
        let kind = if dead.state_reason.contains("Insufficient") { Kind::Capacity } else { Kind::Invalid };
        let fault = kind.fault(format!("{} stopped or ended right after its launch: {}", dead.id, dead.state_reason));
        let hint = "Check the image, the volume's KMS key, and whether the user data shuts it down.";
        return Err(fault.hint(hint).into());
    }
    let running = instances.iter().filter(|instance| instance.state == InstanceState::Running).count();
    if running < ids.len() {
        return Pause::new(WaitReason::InstancesStarting { running, of: ids.len() }).halt();
    }
    attempt.entry.memo.private_ips =
        instances.into_iter().filter_map(|view| Some((view.id, view.private_ip?))).collect();
    if let Some(profile) = profile {
        confirm_profile(attempt, &ids, profile).await?;
    }
    if wait_for == WaitFor::StatusOk && ec2.instances_with_status_ok(&ids).await?.len() < ids.len() {
        return Pause::new(WaitReason::StatusChecksPending).halt();
    }
    Ok(())
}

/// EC2 has been seen to accept a launch and drop its profile, so a missing association is made again.
async fn confirm_profile(attempt: &mut Attempt<'_>, ids: &[String], profile: &str) -> StepResult {
    let ec2 = attempt.env.ec2();
    let associations = ec2.associations(ids).await?;
    let has = |id: &String, state| {
        associations.iter().any(|view| view.instance_id == *id && view.profile == profile && view.state == state)
    };
    let waiting: Vec<_> = ids.iter().filter(|id| !has(id, AssociationState::Associated)).collect();
    if waiting.is_empty() {
        return Ok(());
    }
    let pause = || Pause::new(WaitReason::AssociationMissing);
    attempt.wait_then_continue(pause(), SHORT_GRACE)?;
    for id in waiting.into_iter().filter(|id| !has(id, AssociationState::Associating)) {
        match attempt.write(ec2.associate(id, profile)).await {
            Err(error) if !error.is(Class::AssociationChanged) => {
                return Err(diagnose_profile(attempt, Some(profile), error).await?);
            }
            _ => {}
        }
    }
    pause().halt()
}

pub async fn terminate(attempt: &mut Attempt<'_>, ids: &[String], tokens: &[String]) -> StepResult {
    let (ec2, ids) = (attempt.env.ec2(), ids_to_terminate(attempt, ids, tokens).await?);
    if ids.is_empty() {
        return Ok(());
    }
    let seen = ec2.instances(InstanceFilter::Ids(&ids)).await?;
    let (mut to_terminate, mut has_unseen, mut has_unfinished) = (Vec::new(), false, false);
    for id in ids {
        match seen.iter().find(|view| view.id == id).map(|view| view.state) {
            Some(InstanceState::Terminated) => {}
            Some(InstanceState::ShuttingDown) => has_unfinished = true,
            Some(_) => {
                has_unfinished = true;
                to_terminate.push(id);
            }
            // EC2 shows neither an instance that is very new nor one that is long gone.
            None if attempt.undoing.is_some() || attempt.is_fresh(&Target::instance(&id)) => {
                has_unseen = true;
                to_terminate.push(id);
            }
            None => {}
        }
    }
    if !has_unfinished && !has_unseen {
        return Ok(());
    }
    if !to_terminate.is_empty() && !attempt.entry.wrote {
        match attempt.write(ec2.terminate(&to_terminate)).await {
            // Our right to terminate depends on our tags, so an instance that EC2 cannot see yet may cause a denial.
            Err(error) if error.is(Class::NotFound) || has_unseen && error.code == "UnauthorizedOperation" => {
                attempt.entry.memo.unseen = true;
                let pause = Pause::new(WaitReason::InstanceUnseen).on(&error);
                return attempt.wait_then_continue(pause, RECENT);
            }
            Err(error) if error.code == "OperationNotPermitted" => return Err(protected(&to_terminate, &error).into()),
            other => other?,
        }
        attempt.entry.memo.unseen = false;
    }
    let pause = Pause::new(WaitReason::InstancesTerminating);
    // EC2 may never show an unseen instance again, so the wait for those alone is limited.
    if has_unfinished { pause.halt() } else { attempt.wait_then_continue(pause, LONG_GRACE) }
}

/// We launch without termination protection, so somebody has turned it on since.
fn protected(ids: &[String], error: &AwsError) -> Fault {
    let id = ids.iter().find(|id| error.message.contains(*id)).unwrap_or(&ids[0]);
    let command = format!("aws ec2 modify-instance-attribute --instance-id {id} --no-disable-api-termination");
    let fault = Kind::Conflict.fault(format!("{id} was not terminated: {}", error.message)).caused_by(error);
    fault.hint(format!("Lift its protection with `{command}`, and run this again."))
}

/// Adds the instance whose launch this step undoes. If that launch was never answered, `tokens` find the instance.
async fn ids_to_terminate(attempt: &mut Attempt<'_>, ids: &[String], tokens: &[String]) -> AwsResult<Vec<String>> {
    let mut ids = ids.to_vec();
    if let Some(launched) = attempt.undoing.as_ref().and_then(|forward| forward.memo.made.clone()) {
        ids.push(launched);
    } else if !tokens.is_empty() {
        let tagged = attempt.env.ec2().instances(InstanceFilter::Tag { key: TOKEN_TAG, values: tokens }).await?;
        // The memo keeps the id that was found, because a later read may be stale and miss it.
        ids.extend(tagged.into_iter().map(|view| view.id).chain(attempt.entry.memo.made.clone()));
        ids.dedup();
        attempt.entry.memo.made = ids.last().cloned();
    }
    Ok(ids)
}
