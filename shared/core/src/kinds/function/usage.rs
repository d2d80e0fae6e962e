//! Which functions and aliases run as a role.

use std::collections::BTreeMap;

use settle_spec::{Address, shortened};

use super::observe::is_listed;
use crate::{
    classify::{Class, found},
    env::Env,
    model::{CoreResult, HeldRole, Holding, LATEST, Op, Step, Target, Time, Uses},
    toolkit::{Draft, Obstacle, RoleToRemove},
};

/// Whether `$LATEST` or an alias that this plan does not move runs as the role. A version that no alias points to does
/// not count, and gets only a warning.
pub fn keeps_using(draft: &mut Draft<'_>, address: &Address, role: &HeldRole) -> bool {
    let (arn, name) = (role.entity.arn.as_str(), role.entity.name());
    let (mut users, mut versions) = (Vec::new(), Vec::new());
    for function in &role.functions {
        let Some(facts) = draft.seen.functions.get(function) else { continue };
        let stays = |alias: &str| !draft.moved_aliases.contains(&(function.clone(), alias.into()));
        if facts.latest.role == arn && stays(LATEST) {
            users.push(format!("the function {function}"));
        }
        for alias in facts.aliases.iter().filter(|alias| alias.version != LATEST && stays(&alias.name)) {
            if facts.roles_of(alias).any(|role| role == arn) {
                users.push(format!("the alias {} of {function}", alias.name));
            }
        }
        let on_role = facts.versions.iter().filter(|view| view.version != LATEST && view.role == arn);
        versions.extend(on_role.map(|view| format!("{function}:{}", view.version)));
    }
    if !users.is_empty() {
        draft.warn(address, format!("the old role {name} is kept, because {} still uses it", users.join(" and ")));
    } else if !versions.is_empty() {
        let versions = shortened(&versions.join(", "), 300);
        draft.warn(address, format!("once {name} is deleted, these versions can no longer run: {versions}"));
    }
    !users.is_empty()
}

/// A released function that cannot be read counts as being on the role.
pub fn was_released_on(draft: &mut Draft<'_>, address: &Address, role: &HeldRole) -> bool {
    let (scene, arn) = (draft.scene, &role.entity.arn);
    let may_run_as_it = |name: &&String| match draft.seen.functions.get(*name) {
        _ if scene.held(Holding::function).any(|held| held.name == **name) => false,
        Some(facts) => facts.runs_as(arn),
        None => {
            !is_listed(scene.guardrails, scene.account, name)
                || draft.seen.denials.contains_key(&Target::function(name))
        }
    };
    let Some(function) = role.released_functions.iter().find(may_run_as_it) else { return false };
    draft.warn(address, format!("{arn} is left in place, because the released function {function} may run on it"));
    true
}

/// Looks at this deployment's functions, and at those that other deployments have had on the role.
pub async fn users_of(env: &Env, role: &RoleToRemove<'_>) -> CoreResult<Vec<Obstacle>> {
    let mut functions: BTreeMap<_, _> = role.functions.iter().map(|name| (name, String::new())).collect();
    for other in role.uses_by_others {
        let deployment = &other.deployment;
        for name in &other.how.former_functions {
            functions.entry(name).or_insert_with(|| format!(", which the deployment {deployment} left there"));
        }
        functions.extend(other.how.functions.iter().map(|name| (name, format!(" in the deployment {deployment}"))));
    }
    functions.retain(|name, _| is_listed(env.guardrails(), env.account(), name));

    let (lambda, mut users) = (env.lambda_reader(), Vec::new());
    for (function, whose) in functions {
        let versions = found(lambda.versions(function).await)?.unwrap_or_default();
        let runs_as_role = |id: &str| versions.iter().any(|version| version.version == id && version.role == role.arn);
        if runs_as_role(LATEST) {
            let way_out = format!("Give the function {function} another role.");
            users.push(Obstacle::new(format!("the function {function}{whose}"), way_out));
        }
        for alias in found(lambda.aliases(function).await)?.unwrap_or_default() {
            if alias.weighted_versions.iter().chain([&alias.version]).any(|version| runs_as_role(version)) {
                let alias = format!("the alias {} of the function {function}", alias.name);
                let way_out = format!("Point {alias} at a version that has another role.");
                users.push(Obstacle::new(format!("{alias}{whose}"), way_out));
            }
        }
    }
    Ok(users)
}

/// The roles of the function's versions, which an alias may still point to.
pub async fn find_uses(env: &Env, holding: &Holding, uses: &mut Uses) -> CoreResult<()> {
    let is_readable = |name: &str| is_listed(env.guardrails(), env.account(), name);
    let Some(held) = holding.function().filter(|held| is_readable(&held.name)) else { return Ok(()) };
    let lambda = env.lambda_reader();
    let versions = match lambda.versions(&held.name).await {
        // One deployment's function that is closed to us must not stop the removals of all the others.
        Err(error) if error.is(Class::NotFound) || error.is(Class::Denied) => return Ok(()),
        other => other?,
    };
    for version in versions {
        uses.on(Target::role(&version.role)).functions.insert(held.name.clone());
    }
    Ok(())
}

/// The function may have left its old role or its new one, so every role that it has been on must drain.
pub fn record_missed_drain(step: &Step, holdings: &mut [Holding], now: Time) {
    let Some(Op::SwitchRole { function, .. } | Op::Publish { function, .. }) = &step.op else { return };
    for holding in holdings {
        if let Some(role) = holding.role_mut().filter(|role| role.functions.contains(function)) {
            role.drain = role.drain.max(step.undo_hold);
            holding.written_at = Some(now);
        }
    }
}
