//! What people copy from must be safe to use as it suggests.

use std::fs;

use serde_json::Value;
use settle_spec::{Context, STARTER, parse};

use crate::{online, repository};

fn samples() -> Vec<String> {
    let text = |path: &str| fs::read_to_string(repository().join(path)).unwrap();
    let files = fs::read_dir(repository().join("examples")).unwrap().map(|entry| entry.unwrap().path());
    let examples = files.filter(|path| path.extension().is_some_and(|it| it == "yaml"));
    let event: Value = serde_json::from_str(&text("examples/doors/apply-requested.json")).unwrap();
    let reference = text("docs/spec.md").split("```yaml\n").nth(1).unwrap().split("```").next().unwrap().to_owned();
    let others = [STARTER.to_owned(), event["spec"].to_string(), reference];
    examples.map(|path| fs::read_to_string(path).unwrap()).chain(others).collect()
}

#[test]
fn another_stage_or_tenant_is_another_deployment() {
    let (mut varied, mut overwritten) = (0, Vec::new());
    for text in samples() {
        for variable in ["stage", "tenant"] {
            let name = |value: &str| {
                let context = Context { vars: [(variable.into(), value.into())].into(), ..online() };
                parse(text.as_bytes(), &context).ok().map(|spec| spec.name)
            };
            // A sample without this variable refuses it.
            let Some(first) = name("one") else { continue };
            varied += 1;
            overwritten.extend(name("two").filter(|second| *second == first));
        }
    }
    assert_eq!(overwritten, [""; 0]);
    assert!(varied >= 4, "only {varied} samples have a stage or a tenant");
}

#[test]
fn the_starters_instances_are_sound_once_uncommented() {
    let (head, instances) = STARTER.split_once("# instances:").unwrap();
    let text = format!("{head}instances:{}", instances.replace("\n# ", "\n"));
    assert_eq!(crate::read(text).instances["web"].count, 2);
}
