//! Which functions and aliases run as a role.

use std::collections::BTreeSet;

use settle_spec::{Address, shortened};

use crate::{
    classify::found,
    env::Env,
    model::{CoreResult, HeldRole, Holding, LATEST, Op, Step, Target, Time, Watch},
    toolkit::{Draft, RoleToRemove},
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

/// Looks at this deployment's functions, and at those that other deployments keep on the role.
pub async fn users_of(env: &Env, role: &RoleToRemove<'_>) -> CoreResult<Vec<String>> {
    let (lambda, watches) = (env.lambda_reader(), Watch::all_on(env, &Target::role(role.arn)).await?);
    let functions: BTreeSet<_> =
        role.functions.iter().chain(watches.iter().flat_map(|watch| &watch.functions)).collect();
    let mut users = Vec::new();
    for function in functions {
        let versions = found(lambda.versions(function).await)?.unwrap_or_default();
        let runs_as_role = |id: &str| versions.iter().any(|version| version.version == id && version.role == role.arn);
        if runs_as_role(LATEST) {
            users.push(format!("the function {function}"));
        }
        for alias in found(lambda.aliases(function).await)?.unwrap_or_default() {
            if alias.weighted_versions.iter().chain([&alias.version]).any(|version| runs_as_role(version)) {
                users.push(format!("the alias {} of the function {function}", alias.name));
            }
        }
    }
    Ok(users)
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
