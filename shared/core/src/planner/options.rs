//! Shows a change of the spec's `options`, which calls nothing in AWS and still changes how later runs behave.

use serde_json::{Map, Value, json};
use settle_spec::Options;

use crate::{
    model::{Change, PlannedStep},
    toolkit::{SPEC_CHANGED, Scene},
};

pub fn change(scene: &Scene<'_>) -> Option<PlannedStep> {
    let old = &scene.committed_spec.filter(|_| scene.goal.is_apply())?.options;
    let (mut before, mut after) = (Map::new(), Map::new());
    for ((name, old), (_, new)) in as_written(old).into_iter().zip(as_written(&scene.spec.options)) {
        if old != new {
            before.insert(name.into(), old);
            after.insert(name.into(), new);
        }
    }
    let (removed, set): (Vec<_>, Vec<_>) = after.keys().map(String::as_str).partition(|name| after[*name].is_null());
    let clauses = [("set", set), ("remove", removed)].into_iter().filter(|(_, names)| !names.is_empty());
    let summary = clauses.map(|(verb, names)| format!("{verb} {}", names.join(", "))).collect::<Vec<_>>().join("; ");
    (!after.is_empty()).then(|| PlannedStep {
        resource: "options".into(),
        action: Change::Update,
        summary,
        before: before.into(),
        after: after.into(),
        reason: SPEC_CHANGED.into(),
    })
}

fn as_written(options: &Options) -> [(&'static str, Value); 8] {
    let Options { deadline, settle, drain, retire, allow_gap, on_drift, strict, retire_after, bake } = options;
    let time = |seconds| json!(format!("{seconds}s"));
    [
        ("deadline", time(deadline)),
        ("settle", time(settle)),
        ("drain", drain.as_ref().map_or(json!("auto"), time)),
        ("retire", retire_after.as_ref().map_or(json!(retire), time)),
        ("bake", json!(bake.as_ref().map(|bake| json!({"time": time(&bake.time), "alarms": bake.alarms})))),
        ("allowGap", json!(allow_gap)),
        ("onDrift", json!(on_drift)),
        ("strict", json!(strict)),
    ]
}
