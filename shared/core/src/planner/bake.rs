//! Decides whether a run bakes, and checks the alarms that it would watch.

use std::collections::BTreeSet;

use settle_spec::{Problem, shortened};

use crate::{
    model::{BAKE, Change, Kind, Stage},
    toolkit::Draft,
};

pub fn plan(draft: &mut Draft<'_>) {
    let Some(bake) = draft.scene.bake() else { return };
    let bakes = draft.plan.steps.iter().any(|step| step.stage == Stage::Make && step.op.is_some());
    for name in &bake.alarms {
        let (kind, message, hint) = match draft.seen.alarms.get(name) {
            None => (
                Kind::Invalid,
                format!("the alarm {name} does not exist"),
                "Check the name, the account and the region, or create it first.",
            ),
            Some(alarm) if alarm.is_firing && bakes => (
                Kind::Conflict,
                format!("the alarm {name} is firing already: {}", shortened(&alarm.reason, 300)),
                "Wait until it is OK. If this change is the cure, add `--skip-bake`.",
            ),
            Some(_) => continue,
        };
        let problem = Problem { path: BAKE.into(), message, hint: Some(hint.into()), place: None, file: None };
        draft.note_problem(kind, problem, false);
    }
    draft.plan.bake = bakes.then(|| bake.clone());
    warn_of_what_it_cannot_show(draft);
}

fn warn_of_what_it_cannot_show(draft: &mut Draft<'_>) {
    let takes_away = |change| matches!(change, Change::Detach | Change::Terminate | Change::Update);
    let late = draft.plan.steps.iter().filter(|step| step.stage == Stage::Revoke && takes_away(step.change));
    let mut warned = BTreeSet::new();
    let late: Vec<_> = late
        .filter(|step| warned.insert(&step.resource))
        .map(|step| (step.resource.clone(), step.summary.clone()))
        .collect();
    for (resource, summary) in late {
        draft.warn(&resource, format!("this comes after the commit, so no bake can show its effect: {summary}"));
    }
}
