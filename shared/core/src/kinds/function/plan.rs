//! A published version keeps its role for ever. So moving an alias to another role means publishing `$LATEST`.

use std::collections::BTreeSet;

use serde_json::json;
use settle_spec::{Address, Function, GuardList, Lifecycle, Seconds, Section, limits::MAX_DRAIN, name_in_arn};

use super::observe;

use crate::{
    model::{
        AliasView, Change, FunctionFacts, HeldFunction, HeldResource, Holding, Kind, LATEST, Op, Step, StepId, Target,
        of_kind,
    },
    toolkit::{DRIFTED, Draft, SPEC_CHANGED},
};

/// The move of one function, and some of its aliases, to `role`.
struct Move<'a> {
    address: &'a Address,
    token: &'a str,
    function: &'a str,
    facts: &'a FunctionFacts,
    role: &'a str,
    aliases: Vec<&'a AliasView>,
    /// The payload to invoke it with before any alias moves.
    check: Option<&'a String>,
    reason: &'a str,
}

pub fn plan(draft: &mut Draft<'_>, key: &str, function: &Function) {
    let (address, name) = (&Section::Functions.at(key), &function.function_name);
    draft.require_unclaimed(&Target::function(name), address);
    let role = &draft.use_role(&function.role, Some("lambda"), address);
    if !require_readable(draft, name, address) {
        return;
    }
    let Some(facts) = draft.seen.functions.get(name) else {
        return draft.refuse_absent(address, format!("the function {name}"));
    };
    for listed in &function.aliases {
        if facts.aliases.iter().all(|alias| alias.name != *listed) {
            draft.refuse_absent(address, format!("the alias {listed} of the function {name}"));
        }
    }
    let (old, recorded) = of_kind(draft.scene.holdings, Holding::function).find(|(_, held)| held.name == *name).unzip();
    let token = &draft.token(old, name);
    let aliases = facts.aliases.iter().filter(|alias| function.aliases.contains(&alias.name)).collect();
    let reason = if recorded.is_some_and(|held| held.role == *role) { DRIFTED } else { SPEC_CHANGED };
    Move { address, token, function: name, facts, role, aliases, check: function.check.as_ref(), reason }.plan(draft);

    for own in draft.plan.holdings.iter_mut().filter_map(Holding::role_mut).filter(|own| own.entity.arn == *role) {
        own.functions.insert(name.clone());
        own.released_functions.remove(name);
    }
    for version in &facts.versions {
        draft.plan.further_uses.on(Target::role(&version.role)).functions.insert(name.clone());
    }
    let mut earlier_roles = old.map(roles_given).unwrap_or_default();
    earlier_roles.retain(|earlier| {
        let is_own = draft.scene.held(Holding::role).any(|own| own.entity.arn == *earlier);
        earlier != role && !is_own && facts.versions.iter().any(|it| it.version != LATEST && it.role == *earlier)
    });
    let held = HeldFunction {
        name: name.clone(),
        role: role.clone(),
        first_role: recorded.map_or(&facts.latest.role, |held| &held.first_role).clone(),
        aliases: function.aliases.iter().chain(recorded.iter().flat_map(|held| &held.aliases)).cloned().collect(),
        earlier_roles,
    };
    draft.hold(old, token, address, Lifecycle::default(), HeldResource::Function(held));
}

/// Refuses the plan if the function could not be read, because a guardrail was narrowed or AWS denied it.
fn require_readable(draft: &mut Draft<'_>, name: &str, address: &Address) -> bool {
    let arn = observe::arn(draft.scene.account, name);
    !draft.refuse_if_closed(GuardList::ManagedFunctions, &arn, &Target::function(name), address)
}

/// The roles that we have put the function on, or may have in a stuck run, apart from its first.
fn roles_given(holding: &Holding) -> BTreeSet<String> {
    let Some(held) = holding.function() else { return BTreeSet::new() };
    let possible = holding.possible_ops().filter_map(|op| {
        if let Op::SwitchRole { to: role, .. } | Op::Publish { role, .. } = op { Some(role) } else { None }
    });
    let given = held.earlier_roles.iter().chain([&held.role]).chain(possible);
    given.filter(|role| **role != held.first_role).cloned().collect()
}

/// Takes a function that has left the spec off our roles.
pub fn put_back<'a>(draft: &mut Draft<'a>, old: &'a Holding, held: &HeldFunction) {
    require_readable(draft, &held.name, &old.address);
    let Some(facts) = draft.seen.functions.get(&held.name) else { return };
    let given = roles_given(old);
    let own_roles = draft.scene.held(Holding::role).map(|role| &role.entity.arn);
    let ours: BTreeSet<_> = own_roles.chain(&given).chain([&held.role]).map(String::as_str).collect();
    // If somebody has moved it off our role since, it stays on the role that they chose.
    let role = if ours.contains(facts.latest.role.as_str()) { &held.first_role } else { &facts.latest.role };
    let (address, token, function) = (&old.address, &old.token, &held.name);
    if draft.seen.lasting_role(role).is_none() {
        return draft.warn(address, format!("{role} no longer exists, so {function} stays on its present role"));
    }
    let is_on_ours = |alias: &AliasView| facts.roles_of(alias).any(|role| ours.contains(role));
    let aliases =
        facts.aliases.iter().filter(|alias| held.aliases.contains(&alias.name) && is_on_ours(alias)).collect();
    if *role != facts.latest.role {
        draft.require_listed(GuardList::PassableRoles, role, address);
    }
    let reason = "it left the spec, so its first role is put back";
    let has_steps = Move { address, token, function, facts, role, aliases, check: None, reason }.plan(draft);
    if has_steps {
        draft.put_back.insert(token);
    }
}

impl Move<'_> {
    /// Adds the steps to switch, publish, check and move the aliases. Returns whether there was anything to do.
    fn plan(mut self, draft: &mut Draft<'_>) -> bool {
        let Self { function, facts, role, .. } = self;
        self.aliases.retain(|alias| alias.version != LATEST && facts.roles_of(alias).any(|current| current != role));
        for alias in &self.aliases {
            self.require_movable(draft, alias);
        }
        let must_switch = facts.latest.role != role;
        if !must_switch && self.aliases.is_empty() {
            return false;
        }
        // A rollback takes the function off the new role again.
        let drain = self.drain(draft);
        let of_new_role = draft.plan.further_uses.on(Target::role(role));
        of_new_role.functions.insert(function.into());
        of_new_role.drain = drain.max(of_new_role.drain);

        let mut previous = draft.settle_role(role, self.address);
        if must_switch {
            previous = Some(self.switch(draft, previous));
        }
        let mut publish = None;
        if !self.aliases.is_empty() {
            let fingerprint = facts.latest.fingerprint.clone();
            let step = (self.step(format!("publish a version of {function}")))
                .op(Op::Publish { function: function.into(), role: role.into(), fingerprint })
                .undo(Op::Unpublish { function: function.into(), role: role.into() })
                .after(previous)
                .because("a published version keeps its role");
            // A rollback drains once, after the last of these steps that it undoes.
            let undo_hold = if must_switch { 0 } else { drain.min(MAX_DRAIN) };
            publish = Some(draft.add(Step { undo_hold, ..step }));
            previous = publish;
        }
        if let Some(payload) = self.check {
            let step = Step::new(self.address, Change::Check, format!("invoke {function} on the new role"))
                .op(Op::Check { function: function.into(), publish, payload: payload.clone() })
                .after(previous)
                .because("the spec has a check");
            previous = Some(draft.add(step));
        }
        if let Some(publish) = publish {
            for alias in &self.aliases {
                self.move_alias(draft, alias, publish, previous);
            }
        }
        true
    }

    fn switch(&self, draft: &mut Draft<'_>, after: Option<StepId>) -> StepId {
        let (function, from, to) = (self.function, &self.facts.latest.role, self.role);
        let switch =
            |from: &str, to: &str| Op::SwitchRole { function: function.into(), from: from.into(), to: to.into() };
        let exists = draft.seen.lasting_role(from).is_some() || draft.may_be_too_new_to_see(&Target::role(from));
        let undo = exists.then(|| switch(to, from));
        match undo {
            Some(_) => draft.require_restorable(from, self.address),
            None => {
                draft.warn(self.address, format!("its role {from} no longer exists, so a rollback cannot put it back"))
            }
        }
        self.note_leaving(draft, from, LATEST);
        let step = (self.step(format!("switch {function} to role {}", name_in_arn(to))))
            .op(switch(from, to))
            .undo(undo)
            .after(after)
            .shows(json!({"role": from}), json!({"role": to}))
            .because(self.reason);
        draft.add(Step { undo_hold: self.drain(draft).min(MAX_DRAIN), ..step })
    }

    fn move_alias(&self, draft: &mut Draft<'_>, alias: &AliasView, publish: StepId, after: Option<StepId>) {
        let AliasView { name, version, .. } = alias;
        let old_role = self.facts.role_of(version).unwrap_or(&self.facts.latest.role);
        let op = Op::MoveAlias { function: self.function.into(), alias: name.clone(), from: version.clone(), publish };
        let step = (self.step(format!("move alias {name}")))
            .op(op.clone())
            .undo(op)
            .after(after)
            .shows(json!({"version": version, "role": old_role}), json!({"version": "the new one", "role": self.role}))
            .because(self.reason);
        draft.add(step);
        self.note_leaving(draft, old_role, name);
    }

    fn require_movable(&self, draft: &mut Draft<'_>, alias: &AliasView) {
        let what = format!("the alias {} of {}", alias.name, self.function);
        if !alias.weighted_versions.is_empty() {
            let message = format!("{what} is weighted, and Lambda needs both its versions to have one role");
            draft.refuse(Kind::Conflict, self.address, message, "Finish or roll back that traffic shift first.");
        } else if self.facts.fingerprints.get(&alias.version) != Some(&self.facts.latest.fingerprint) {
            let message = format!(
                "{what} serves version {}, whose code or configuration differs from $LATEST; moving it would ship that",
                alias.version
            );
            let is_in_spec = draft.scene.spec.functions.values().any(|listed| listed.function_name == self.function);
            let or_else = if is_in_spec { ", or leave the alias out" } else { "" };
            let hint = format!("Release or revert $LATEST first{or_else}.");
            draft.refuse(Kind::Conflict, self.address, message, hint);
        }
    }

    /// Records that an alias, or `$LATEST`, leaves a role. That role must drain before it is stripped.
    fn note_leaving(&self, draft: &mut Draft<'_>, old_role: &str, alias: &str) {
        let drain = self.drain(draft);
        let longest = draft.drains.entry(Target::role(old_role)).or_default();
        *longest = drain.max(*longest);
        let of_old_role = draft.plan.further_uses.on(Target::role(old_role));
        of_old_role.users.insert(self.address.clone());
        of_old_role.functions.insert(self.function.into());
        of_old_role.drain = drain.max(of_old_role.drain);
        draft.moved_aliases.insert((self.function.into(), alias.into()));
    }

    fn drain(&self, draft: &Draft<'_>) -> Seconds {
        draft.scene.options.drain.unwrap_or(self.facts.latest.timeout)
    }

    fn step(&self, summary: String) -> Step {
        Step::new(self.address, Change::Update, summary).writes(self.token)
    }
}
