//! A published version keeps its role for ever, so moving an alias means publishing, which ships `$LATEST`.

use std::collections::BTreeSet;

use serde_json::json;
use settle_spec::{Address, Lifecycle, Section, name_in_arn};

use crate::toolkit::{
    Draft,
    field::{DRIFTED, SPEC_CHANGED},
};
use crate::{
    Kind,
    api::Change,
    inventory::{HeldFunction, Holding, Thing},
    observe::FunctionFacts,
    op::Op,
    plan::Step,
    ports::{AliasView, LATEST},
    target::Target,
};

struct Move<'a> {
    address: &'a Address,
    token: &'a str,
    function: &'a str,
    facts: &'a FunctionFacts,
    role: &'a str,
    aliases: Vec<&'a AliasView>,
    check: Option<&'a String>,
    reason: &'a str,
}

pub fn plan(draft: &mut Draft<'_>) {
    let (scene, seen) = (draft.scene, draft.seen);
    for (key, function) in &scene.spec.functions {
        let (address, name) = (&Section::Functions.at(key), &function.function_name);
        draft.require_unclaimed(&Target::function(name), address);
        let role = &draft.role(&function.role, Some("lambda"), address);
        let Some(facts) = seen.functions.get(name) else {
            draft.refuse_absent(address, format!("the function {name}"));
            continue;
        };
        for missing in function.aliases.iter().filter(|listed| facts.aliases.iter().all(|alias| alias.name != **listed))
        {
            draft.refuse_absent(address, format!("the alias {missing} of the function {name}"));
        }
        let old = scene.holdings.iter().find(|holding| holding.function().is_some_and(|held| held.name == *name));
        let (recorded, token) =
            (old.and_then(Holding::function), &old.map_or_else(|| draft.new_token(name), |old| old.token.clone()));
        let aliases = facts.aliases.iter().filter(|alias| function.aliases.contains(&alias.name)).collect();
        let reason = if recorded.is_some_and(|held| held.role == *role) { DRIFTED } else { SPEC_CHANGED };
        plan_move(
            draft,
            Move { address, token, function: name, facts, role, aliases, check: function.check.as_ref(), reason },
        );
        let held = HeldFunction {
            name: name.clone(),
            role: role.clone(),
            first_role: recorded.map_or(&facts.latest.role, |held| &held.first_role).clone(),
            aliases: function.aliases.iter().chain(recorded.iter().flat_map(|held| &held.aliases)).cloned().collect(),
        };
        for holding in &mut draft.plan.holdings {
            if let Thing::Role(own) = &mut holding.thing
                && own.entity.arn == *role
            {
                own.functions.insert(name.clone());
            }
        }
        draft.hold(old, token, address, Lifecycle::default(), Thing::Function(held));
    }
    for (old, held) in scene.holdings.iter().filter_map(|holding| Some((holding, holding.function()?))) {
        if let Some(facts) = seen.functions.get(&held.name).filter(|_| !draft.holds(&old.token)) {
            put_back(draft, old, held, facts);
        }
    }
}

fn put_back<'a>(draft: &mut Draft<'a>, old: &'a Holding, held: &HeldFunction, facts: &FunctionFacts) {
    let own_roles = draft.scene.holdings.iter().filter_map(Holding::role).map(|role| role.entity.arn.as_str());
    let ours: BTreeSet<_> = own_roles.chain([held.role.as_str()]).collect();
    // If somebody has moved it off our role since, their choice stands.
    let role = if ours.contains(facts.latest.role.as_str()) { &held.first_role } else { &facts.latest.role };
    if draft.seen.role(role).is_none() {
        return draft
            .warn(&old.address, format!("{role} no longer exists, so {} stays on its present role", held.name));
    }
    let is_on_ours =
        |alias: &&AliasView| held.aliases.contains(&alias.name) && facts.roles_of(alias).any(|r| ours.contains(r));
    let aliases = facts.aliases.iter().filter(is_on_ours).collect();
    let (address, token, reason) = (&old.address, &old.token, "it left the spec, so its first role is put back");
    if plan_move(draft, Move { address, token, function: &held.name, facts, role, aliases, check: None, reason }) {
        draft.returned.insert(&old.token);
    }
}

/// Switch, publish, check, move the aliases. Returns whether there is anything to do.
fn plan_move(draft: &mut Draft<'_>, mut wanted: Move<'_>) -> bool {
    let Move { address, token, function, facts, role, reason, .. } = wanted;
    wanted.aliases.retain(|alias| alias.version != LATEST && facts.roles_of(alias).any(|current| current != role));
    wanted.aliases.iter().for_each(|alias| check_alias(draft, &wanted, alias));
    let (from, drain) = (&facts.latest.role, draft.scene.options.drain.unwrap_or(facts.latest.timeout));
    if from == role && wanted.aliases.is_empty() {
        return false;
    }
    let step = |change, summary: String| Step::new(address, change, summary).writes(token);
    let leave = |draft: &mut Draft<'_>, old_role: &str, name: &str| {
        let longest = draft.drains.entry(Target::role(old_role)).or_default();
        *longest = drain.max(*longest);
        draft.moved.insert((function.into(), name.into()));
    };
    let mut previous = draft.settled(&Target::role(role), address);
    if from != role {
        let switch =
            |from: &str, to: &str| Op::SwitchRole { function: function.into(), from: from.into(), to: to.into() };
        let undo = draft.seen.role(from).map(|_| switch(role, from));
        match undo {
            Some(_) => draft.permit_putting_back(from, address),
            None => draft.warn(address, format!("its role {from} no longer exists, so a rollback cannot put it back")),
        }
        let switch =
            step(Change::Update, format!("switch {function} to role {}", name_in_arn(role))).op(switch(from, role));
        let switch = switch.undo(undo).after(previous).shows(json!({"role": from}), json!({"role": role}));
        previous = Some(draft.add(Step { undo_hold: drain, ..switch.because(reason) }));
        leave(draft, from, LATEST);
    }
    let mut publish = None;
    if !wanted.aliases.is_empty() {
        let op =
            Op::Publish { function: function.into(), role: role.into(), fingerprint: facts.latest.fingerprint.clone() };
        let undo = Op::Unpublish { function: function.into(), role: role.into() };
        let step = step(Change::Update, format!("publish a version of {function}")).op(op).undo(undo).after(previous);
        let undo_hold = if from == role { drain } else { 0 };
        publish = Some(draft.add(Step { undo_hold, ..step.because("a published version keeps its role") }));
        previous = publish;
    }
    if let Some(payload) = wanted.check {
        let op = Op::Check { function: function.into(), publish, payload: payload.clone() };
        let step = Step::new(address, Change::Check, format!("invoke {function} on the new role")).op(op);
        previous = Some(draft.add(step.after(previous).because("the spec has a check")));
    }
    for (alias, publish) in wanted.aliases.iter().zip(publish.iter().cycle()) {
        let (name, old_role) = (&alias.name, facts.role_of(&alias.version).unwrap_or(from));
        let op = Op::MoveAlias {
            function: function.into(),
            alias: name.clone(),
            from: alias.version.clone(),
            publish: *publish,
        };
        let step = step(Change::Update, format!("move alias {name}")).op(op.clone()).undo(op).after(previous);
        let before = json!({"version": alias.version, "role": old_role});
        draft.add(step.shows(before, json!({"version": "the new one", "role": role})).because(reason));
        leave(draft, old_role, name);
    }
    true
}

fn check_alias(draft: &mut Draft<'_>, wanted: &Move<'_>, alias: &AliasView) {
    let what = format!("the alias {} of {}", alias.name, wanted.function);
    if !alias.weighted_versions.is_empty() {
        let message = format!("{what} is weighted, and Lambda needs both its versions to have one role");
        draft.refuse(Kind::Conflict, wanted.address, message, "Finish or roll back that traffic shift first.");
    } else if wanted.facts.fingerprints.get(&alias.version) != Some(&wanted.facts.latest.fingerprint) {
        let message = format!(
            "{what} serves version {}, whose code or configuration differs from $LATEST; moving it would ship that",
            alias.version
        );
        draft.refuse(
            Kind::Conflict,
            wanted.address,
            message,
            "Release or revert $LATEST first, or leave the alias out.",
        );
    }
}
