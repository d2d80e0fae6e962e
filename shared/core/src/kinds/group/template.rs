//! Makes a group launch with another profile, in the way that its owner releases.
//!
//! A group that names a version number is pinned to the new version. For one on `$Default`, the new version becomes
//! the default. For one on `$Latest`, creating the version is the switch.

use super::versions::{self, is_same_profile};
use crate::{
    classify::{Class, found},
    model::{
        AwsError, AwsResult, Fault, GroupView, Kind, Memo, NewTemplateVersion, SHORT_GRACE, SwitchTemplate,
        TemplateChoice, TemplateVersion, VersionChoice, WaitReason, digest,
    },
    toolkit::{Attempt, Halt, Pause, StepResult, diagnose_profile},
};

/// Auto Scaling starts each complaint about a template with this, and the cause follows.
const WRAPPER: &str = "You must use a valid fully-formed launch template. ";

/// The group and the version that it launches from, as last read.
struct Launching {
    group: GroupView,
    choice: TemplateChoice,
    version: TemplateVersion,
}

pub async fn switch(attempt: &mut Attempt<'_>, op: &SwitchTemplate) -> StepResult {
    point_at_new_version(attempt, op).await?;
    if attempt.undoing.is_some() {
        delete_unused_versions(attempt, op).await?;
    }
    Ok(())
}

async fn point_at_new_version(attempt: &mut Attempt<'_>, op: &SwitchTemplate) -> StepResult {
    // No write here has a condition. So the group is read again between making the version and pointing at it.
    for _ in 0..2 {
        let Some(group) = attempt.env.auto_scaling().group(&op.group).await? else {
            return attempt.end_without(format!("the group {}", op.group));
        };
        let Some(now) = launching(attempt, group, &op.template).await? else {
            return attempt
                .yield_to_other_change(format!("somebody else took {} off the template {}", op.group, op.template));
        };
        let profile = now.version.profile.as_deref();
        if is_same_profile(profile, op.profile.to.as_deref()) {
            if let Some(theirs) = displaced(attempt, op, &now).await? {
                return create(attempt, op, &now, &theirs).await.and_then(|()| unseen());
            }
            return attempt.outwait_stale_switch(WaitReason::GroupUpdateUnseen);
        }
        if !is_same_profile(profile, op.profile.from.as_deref()) {
            let what = format!("somebody else gave the group {} the profile {}", op.group, profile.unwrap_or("none"));
            return attempt.yield_to_other_change(what);
        }
        let is_based_on_it = attempt.entry.memo.revision == Some(now.version.number.to_string());
        if let Some(switched_at) = attempt.entry.memo.switched_at.filter(|_| is_based_on_it) {
            attempt.wait_then_continue(
                Pause::new(WaitReason::GroupUpdateUnseen).lasting_until(Some(switched_at.plus(SHORT_GRACE))),
                0,
            )?;
        }

        let made = attempt.entry.memo.made.as_ref().filter(|_| is_based_on_it).and_then(|made| made.parse().ok());
        if now.choice.version != VersionChoice::Latest
            && let Some(number) = made.or(version_left(attempt, op, &now).await?)
        {
            return point(attempt, op, &now, number).await;
        }
        let Some(source) = source(attempt, op, &now).await? else {
            let what = format!(
                "somebody else released a version for {}, and EC2 cannot copy it without its profile",
                op.group
            );
            return attempt.yield_to_other_change(what);
        };
        create(attempt, op, &now, &source).await?;
        if now.choice.version == VersionChoice::Latest {
            break;
        }
    }
    unseen()
}

fn unseen() -> StepResult {
    Pause::new(WaitReason::GroupUpdateUnseen).halt()
}

async fn launching(attempt: &Attempt<'_>, group: GroupView, template: &str) -> AwsResult<Option<Launching>> {
    let Some(choice) = group.templates.iter().find(|choice| choice.id == template).cloned() else { return Ok(None) };
    // EC2 may not show a version that was just made. Its error then has the step try again.
    let mut versions = attempt.env.auto_scaling().template_versions(Some(template), choice.version).await?;
    Ok(versions.pop().map(|version| Launching { group, choice, version }))
}

async fn numbered(attempt: &Attempt<'_>, template: &str, number: u64) -> AwsResult<Option<TemplateVersion>> {
    versions::read(attempt.env.auto_scaling(), template, VersionChoice::Number(number)).await
}

/// In an undo: the version that the forward step left, if the group is still on the one that it made.
async fn version_left(attempt: &Attempt<'_>, op: &SwitchTemplate, now: &Launching) -> AwsResult<Option<u64>> {
    let Some(Memo { made, revision: Some(left), .. }) = attempt.undoing.as_ref().map(|forward| &forward.memo) else {
        return Ok(None);
    };
    match left.parse() {
        Ok(left) if *made == Some(now.version.number.to_string()) => {
            Ok(numbered(attempt, &op.template, left).await?.map(|it| it.number))
        }
        _ => Ok(None),
    }
}

/// The version to copy. `None` if the profile is to go, and no version without one is like the present one.
async fn source(attempt: &Attempt<'_>, op: &SwitchTemplate, now: &Launching) -> AwsResult<Option<TemplateVersion>> {
    Ok(match (&op.profile.to, op.version_without_profile) {
        (Some(_), _) => Some(now.version.clone()),
        (None, Some(number)) => numbered(attempt, &op.template, number)
            .await?
            .filter(|it| it.profile.is_none() && it.fingerprint == now.version.fingerprint),
        (None, None) => None,
    })
}

/// For a group on `$Latest`: a release that its owner made between our read and our copy, which now hides it.
async fn displaced(attempt: &Attempt<'_>, op: &SwitchTemplate, now: &Launching) -> AwsResult<Option<TemplateVersion>> {
    let read = attempt.entry.memo.revision.as_ref().and_then(|number| number.parse::<u64>().ok());
    let is_our_copy =
        now.choice.version == VersionChoice::Latest && now.version.description == description(attempt, op);
    let Some(read) = read.filter(|_| is_our_copy && op.profile.to.is_some()) else { return Ok(None) };
    for number in (read + 1..now.version.number).rev() {
        if let Some(theirs) = numbered(attempt, &op.template, number).await?.filter(|it| !versions::is_ours(it)) {
            return Ok(Some(theirs).filter(|theirs| theirs.fingerprint != now.version.fingerprint));
        }
    }
    Ok(None)
}

fn description(attempt: &Attempt<'_>, op: &SwitchTemplate) -> String {
    versions::description(&attempt.run.deployment, &op.group, &attempt.run.id)
}

/// Copies `source` with the new profile, and notes its number in the memo.
async fn create(
    attempt: &mut Attempt<'_>,
    op: &SwitchTemplate,
    now: &Launching,
    source: &TemplateVersion,
) -> StepResult {
    let port = attempt.env.auto_scaling();
    if let Some(neighbour) = versions::neighbour(&port.all_groups().await?, &op.group, &now.choice) {
        let (message, hint) = versions::explain_neighbour(neighbour, &source.template_name);
        return Err(Kind::Conflict.fault(message).hint(hint).into());
    }
    // Auto Scaling checks a version only when a group is pinned to it.
    if !matches!(now.choice.version, VersionChoice::Number(_))
        && let Some(error) = launch_error(attempt, op, &now.group, source).await
        && !error.is(Class::Invalid)
    {
        return Err(diagnose_profile(attempt, op.profile.to.as_deref(), error).await?);
    }
    if attempt.entry.memo.highest_version.is_none() {
        let latest = versions::read(port, &op.template, VersionChoice::Latest).await?;
        attempt.entry.memo.highest_version = Some(latest.map_or(0, |latest| latest.number));
        attempt.save_memo().await?;
    }

    let (is_undo, left) = (attempt.undoing.is_some(), now.version.number);
    let request = NewTemplateVersion {
        template_id: op.template.clone(),
        source: source.number,
        profile: op.profile.to.clone(),
        description: description(attempt, op),
        client_token: digest(&(&attempt.run.id, op, is_undo, source.number), 64),
    };
    // The copy of a displaced release is still based on the read from before that release.
    if !is_same_profile(now.version.profile.as_deref(), op.profile.to.as_deref()) {
        (attempt.entry.memo.revision, attempt.entry.memo.made) = (Some(left.to_string()), None);
    }
    let call = port.create_template_version(&request);
    let made = if now.choice.version == VersionChoice::Latest {
        attempt.switch(call).await?
    } else {
        attempt.write(call).await
    }?;
    if made.fingerprint != source.fingerprint && !is_undo {
        let message = format!(
            "EC2's copy of version {} of {} differs from it in more than the profile",
            source.number, source.template_name
        );
        return Err(Kind::Internal
            .fault(message)
            .hint("Give the template the profile with its own tools, and report this.")
            .into());
    }
    attempt.entry.memo.made = Some(made.number.to_string());
    Ok(())
}

/// What a launch with the new profile would fail with.
async fn launch_error(
    attempt: &Attempt<'_>,
    op: &SwitchTemplate,
    group: &GroupView,
    version: &TemplateVersion,
) -> Option<AwsError> {
    let tried = attempt.env.auto_scaling().try_launch(version, op.profile.to.as_deref(), group.subnet.as_deref()).await;
    tried.err().filter(|error| !error.is(Class::Success))
}

async fn point(attempt: &mut Attempt<'_>, op: &SwitchTemplate, now: &Launching, number: u64) -> StepResult {
    let port = attempt.env.auto_scaling();
    let memo = &mut attempt.entry.memo;
    (memo.revision, memo.made) = (Some(now.version.number.to_string()), Some(number.to_string()));
    let call = match now.choice.version {
        VersionChoice::Number(_) => port.pin_template_version(&op.group, &op.template, number),
        VersionChoice::Default | VersionChoice::Latest => port.set_default_version(&op.template, number),
    };
    let Err(mut error) = attempt.switch(call).await? else { return unseen() };
    error.message = error.message.replace(WRAPPER, "");
    if error.is(Class::Denied) {
        return Err(explain_denial(attempt, op, now, error).await.into());
    }
    Err(diagnose_profile(attempt, op.profile.to.as_deref(), error).await?)
}

/// Auto Scaling does not say which right a caller lacks for a template. A dry run of the launch does.
async fn explain_denial(attempt: &Attempt<'_>, op: &SwitchTemplate, now: &Launching, error: AwsError) -> Fault {
    let mut fault = Fault::from(error.clone());
    if !error.message.contains("to use launch template") {
        return fault;
    }
    match launch_error(attempt, op, &now.group, &now.version).await.filter(|cause| cause.is(Class::Denied)) {
        Some(cause) => {
            let cause = Fault::from(cause);
            fault.message = format!("{}. The cause: {}", fault.message.trim_end_matches('.'), cause.message);
            fault.hint.clone_from(&cause.hint);
            fault
        }
        None => fault.hint(
            "Auto Scaling needs the caller to have ec2:RunInstances and ec2:CreateTags for all that the template names, \
             iam:PassRole for the profile's role, and the use of the image. Look for a service control policy.",
        ),
    }
}

/// The versions that the forward step made name a profile that the rollback may delete. Nothing depends on their
/// going, so a refusal is only a warning.
async fn delete_unused_versions(attempt: &mut Attempt<'_>, op: &SwitchTemplate) -> StepResult {
    match delete_versions(attempt, op).await {
        Err(Halt::Aws(error)) if error.is(Class::Denied) || error.is(Class::Invalid) => {
            attempt
                .entry
                .memo
                .warning
                .get_or_insert(format!("a new version of {} was left: {}", op.template, error.message));
            Ok(())
        }
        other => other,
    }
}

async fn delete_versions(attempt: &mut Attempt<'_>, op: &SwitchTemplate) -> StepResult {
    let port = attempt.env.auto_scaling();
    let Some(forward) = attempt.undoing.as_ref().map(|forward| forward.memo.clone()) else { return Ok(()) };
    let Some(highest) = forward.highest_version else { return Ok(()) };
    let Some(latest) = versions::read(port, &op.template, VersionChoice::Latest).await? else { return Ok(()) };
    let made = forward.made.and_then(|made| made.parse().ok()).unwrap_or(0);
    let groups = port.all_groups().await?;
    // Our own group has just been seen off them, and this read may be older.
    let others = groups.iter().filter(|group| group.name != op.group).flat_map(|group| &group.templates);
    let chosen: Vec<_> = others.filter(|choice| choice.id == op.template).map(|choice| choice.version).collect();
    for number in highest + 1..=latest.number.max(made) {
        let is_chosen = chosen.contains(&VersionChoice::Number(number))
            || (number == latest.number && chosen.contains(&VersionChoice::Latest));
        let is_to_go = number == made
            || numbered(attempt, &op.template, number).await?.is_some_and(|version| {
                version.description == description(attempt, op)
                    && is_same_profile(version.profile.as_deref(), op.profile.from.as_deref())
            });
        if is_to_go && !is_chosen {
            found(attempt.write(port.delete_template_version(&op.template, number)).await)?;
        }
    }
    Ok(())
}
