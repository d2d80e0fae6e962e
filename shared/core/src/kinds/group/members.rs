//! Puts a profile on the instances of a group. Each attempt lists them again, until it finds nothing left to do.

use settle_spec::Seconds;

use crate::{
    classify::Class,
    model::{
        AssociationState::{Associated, Disassociated},
        AssociationView, AwsError, InstanceFilter, InstanceState, InstanceView, LONG_GRACE, MoveMembers, WaitReason,
    },
    toolkit::{Attempt, Halt, Pause, StepResult, diagnose_profile},
};

/// An instance that was launched just before the switch may take this long to be listed.
const LISTING_LAG: Seconds = 5;

pub async fn move_all(attempt: &mut Attempt<'_>, op: &MoveMembers) -> StepResult {
    let (env, read_at) = (attempt.env, attempt.env.now());
    let Some(group) = env.auto_scaling_reader().group(&op.group).await? else {
        return attempt.end_without(format!("the group {}", op.group));
    };
    let mut left = 0;
    if !group.members.is_empty() {
        let instances = env.ec2().instances(InstanceFilter::Ids(&group.members)).await?;
        let mut associations = env.ec2().associations(&group.members).await?;
        associations.retain(|association| association.state != Disassociated);
        for id in &group.members {
            let own: Vec<_> = associations.iter().filter(|association| association.instance_id == *id).collect();
            let is_done = match instances.iter().find(|view| view.id == *id) {
                Some(instance) => move_one(attempt, op, instance, &own).await?,
                None => false,
            };
            left += usize::from(!is_done);
        }
    }
    if left > 0 {
        return Pause::new(WaitReason::MembersMoving { left, of: group.members.len() }).halt();
    }
    if attempt.entry.started_at.is_some_and(|at| read_at < at.plus(LISTING_LAG)) {
        return Pause::new(WaitReason::LaunchesUnderWay).halt();
    }
    check_launches(attempt, op).await
}

/// Makes the next write that the member needs. Returns whether it needs none.
async fn move_one(
    attempt: &mut Attempt<'_>,
    op: &MoveMembers,
    instance: &InstanceView,
    associations: &[&AssociationView],
) -> Result<bool, Halt> {
    let (ec2, id) = (attempt.env.ec2(), &instance.id);
    let is_running = match instance.state {
        InstanceState::Running => true,
        InstanceState::Stopped => false,
        InstanceState::Pending | InstanceState::Stopping => return Ok(false),
        InstanceState::ShuttingDown | InstanceState::Terminated => return Ok(true),
    };
    // A read is stale if it shows an association that this run has ended.
    let has_ended = |it: &AssociationView| {
        attempt.undoing.iter().chain([&attempt.entry.value]).any(|entry| entry.memo.ended.contains(&it.id))
    };
    if associations.iter().any(|association| association.state != Associated || has_ended(association)) {
        return Ok(false);
    }
    let current = associations.first();
    let had = current.map(|association| &association.profile);
    let wanted = op.wanted_for(id, had);
    let must_renew = op.again && wanted == op.profile.as_ref() && !attempt.entry.memo.dealt_with.contains(id);
    let call = match (current, wanted) {
        _ if had == wanted && !must_renew => return Ok(true),
        _ if attempt.is_out_of_time() => return Ok(false),
        // EC2 can replace an association only while the instance runs.
        (Some(current), Some(profile)) if is_running => ec2.replace_association(&current.id, profile),
        (Some(current), _) => ec2.disassociate(&current.id),
        (None, Some(profile)) => ec2.associate(id, profile),
        (None, None) => return Ok(true),
    };
    match attempt.write(call).await {
        Ok(()) => {
            let memo = &mut attempt.entry.memo;
            memo.ended.extend(current.map(|association| association.id.clone()));
            memo.dealt_with.extend(op.again.then(|| id.clone()));
        }
        // The group may be terminating it. The next attempt looks again.
        Err(error)
            if [Class::AssociationChanged, Class::Contention, Class::NotFound]
                .into_iter()
                .any(|class| error.is(class)) => {}
        Err(error) => return Err(diagnose_profile(attempt, wanted.map(String::as_str), error).await?),
    }
    Ok(false)
}

/// Auto Scaling can accept a profile and then fail to launch with it. And a launch from before the switch may not
/// have given the group its instance yet.
async fn check_launches(attempt: &mut Attempt<'_>, op: &MoveMembers) -> StepResult {
    let activities = attempt.env.auto_scaling_reader().scaling_activities(&op.group).await?;
    let (run_began, step_began) = (attempt.run.progress.started_at, attempt.entry.started_at);
    if activities.iter().any(|activity| !activity.is_over && Some(activity.started_at) < step_began) {
        attempt.wait_then_continue(Pause::new(WaitReason::LaunchesUnderWay), LONG_GRACE)?;
    }
    let newest = activities.first().filter(|newest| Some(newest.started_at) >= run_began && attempt.undoing.is_none());
    let Some(message) = newest.and_then(|newest| newest.failure.as_ref()) else { return Ok(()) };
    let error = AwsError::without_code("autoscaling:DescribeScalingActivities", 200, message);
    if error.is(Class::ProfileUnseen) || error.is(Class::ProfileEmpty) {
        // Auto Scaling tries again by itself, and that shows as a newer activity.
        return Err(diagnose_profile(attempt, op.profile.as_deref(), error).await?);
    }
    attempt.entry.memo.warning = Some(format!("the last scaling activity of {} failed: {message}", op.group));
    Ok(())
}
