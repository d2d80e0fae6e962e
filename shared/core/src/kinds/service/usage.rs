//! Which services and tasks use a role. Every service in `ManagedServices` counts, whether or not a spec names it.

use std::collections::BTreeSet;

use settle_spec::{ECS_TASKS, name_in_arn, shortened};

use super::observe::{is_listed, listed_in};
use crate::{
    classify::found,
    env::Env,
    model::{
        Holding, Op, ReleasedUser, ServiceName, ServiceView, TASK_STOP_TIME, Target, TaskRoles, WaitReason, digest,
    },
    toolkit::{Attempt, Draft, Halt, Obstacle, Pause},
};

pub fn keeps_using(draft: &mut Draft<'_>, holding: &Holding) -> bool {
    let Some(role) = holding.role() else { return false };
    let users: BTreeSet<_> = staying_on(draft, &holding.target()).map(ToString::to_string).collect();
    if !users.is_empty() {
        let (name, users) = (role.entity.name(), shortened(&Vec::from_iter(users).join(", "), 300));
        draft
            .warn(&holding.address, format!("the role {name} cannot be deleted while these services name it: {users}"));
        return true;
    }
    false
}

/// A released service that cannot be read counts as being on the role.
pub fn was_released_on(draft: &mut Draft<'_>, holding: &Holding) -> bool {
    let (scene, target) = (draft.scene, holding.target());
    let may_run_as_it = |name: &&ServiceName| {
        let is_held_again = scene.held(Holding::service).any(|held| held.service == **name);
        let is_unread = !is_listed(scene.guardrails, scene.account, name);
        !is_held_again && (is_unread || staying_on(draft, &target).any(|user| user == *name))
    };
    let mut released = holding.released_users.iter().filter_map(|user| match user {
        ReleasedUser::Service(name) => Some(name),
        ReleasedUser::Group(_) => None,
    });
    let Some(service) = released.find(may_run_as_it) else { return false };
    let role = holding.describe();
    draft.warn(
        &holding.address,
        format!("{role} is left in place, because the released service {service} may run on it"),
    );
    true
}

/// The services that name the role, and that this plan does not take off it.
fn staying_on<'d>(draft: &'d Draft<'_>, role: &'d Target) -> impl Iterator<Item = &'d ServiceName> {
    let roles_of = |arn: &String| draft.seen.revisions.get(arn).map(|revision| &revision.roles);
    let stays = move |listed: &&ServiceView| {
        // The read of a service that we manage is the more careful one.
        let view = draft.seen.services.get(&Target::service(&listed.name)).unwrap_or(listed);
        let change = draft.plan.ops().find_map(|(_, op)| {
            if let Op::RollOut { change, .. } = op { Some(change).filter(|it| it.service == view.name) } else { None }
        });
        match change {
            Some(change) => {
                roles_of(&view.task_definition).is_some_and(|roles| has_role(&change.applied_to(roles), role))
            }
            None => view.revisions().filter_map(roles_of).any(|roles| has_role(roles, role)),
        }
    };
    draft.seen.listed_services.iter().filter(stays).map(|view| &view.name)
}

fn has_role(roles: &TaskRoles, role: &Target) -> bool {
    roles.values().any(|arn| Target::role(arn) == *role)
}

/// Looks at the listed services, and at every task in their clusters.
pub async fn users_of(attempt: &mut Attempt<'_>, env: &Env, arn: &str) -> Result<Vec<Obstacle>, Halt> {
    let (role, mut users) = (Target::role(arn), Vec::new());
    if env.guardrails().managed_services.is_empty() || !trusts_ecs(attempt, arn).await? {
        return Ok(users);
    }
    let mut naming = BTreeSet::new();
    for cluster in env.ecs_reader().clusters().await? {
        let services = listed_in(env, &cluster).await?;
        if services.is_empty() {
            continue;
        }
        let mut tasks = env.ecs_reader().tasks(&cluster, None).await?;
        tasks.retain(|task| !task.is_stopped);
        let of_tasks = tasks.iter().map(|task| &task.task_definition);
        for revision in services.iter().flat_map(ServiceView::revisions).chain(of_tasks) {
            if !naming.contains(revision) && names_role(attempt, env, revision, &role).await? {
                naming.insert(revision.clone());
            }
        }
        let mut explained = BTreeSet::new();
        for service in services.iter().filter(|service| naming.contains(&service.task_definition)) {
            let way_out = format!("Give the service {} another role.", service.name);
            users.push(Obstacle::new(format!("the service {}", service.name), way_out));
            explained.insert(&service.task_definition);
        }
        for task in tasks.iter().filter(|task| !explained.contains(&task.task_definition)) {
            if naming.contains(&task.task_definition) || has_role(&task.role_overrides, &role) {
                let what = format!("the task {} in the cluster {cluster}", name_in_arn(&task.arn));
                let obstacle = Obstacle::new(what.clone(), format!("Wait until {what} has stopped, or stop it."));
                users.push(if task.is_told_to_stop { obstacle.with_grace(TASK_STOP_TIME) } else { obstacle });
            }
        }
    }
    Ok(users)
}

/// Somebody may have added ECS to the trust that we wrote.
async fn trusts_ecs(attempt: &Attempt<'_>, arn: &str) -> Result<bool, Halt> {
    let held = attempt.plan.entity(&Target::role(arn)).and_then(Holding::role);
    if held.is_some_and(|held| held.settings.trust.trusts_service(ECS_TASKS)) {
        return Ok(true);
    }
    let role = found(attempt.env.iam_reader().get_role(name_in_arn(arn)).await)?;
    Ok(role.is_some_and(|role| role.settings.trust.trusts_service(ECS_TASKS)))
}

/// A revision never changes, so the memo spares later attempts its read. Many services then take several attempts.
async fn names_role(attempt: &mut Attempt<'_>, env: &Env, revision: &str, role: &Target) -> Result<bool, Halt> {
    let short = digest(&revision, 12);
    if attempt.entry.memo.dealt_with.contains(&short) {
        return Ok(false);
    }
    let revision = found(env.ecs_reader().task_definition(revision).await)?;
    if revision.is_some_and(|revision| has_role(&revision.roles, role)) {
        return Ok(true);
    }
    attempt.entry.memo.dealt_with.insert(short);
    if attempt.is_out_of_time() { Pause::new(WaitReason::LookingAtServices).halt() } else { Ok(false) }
}
