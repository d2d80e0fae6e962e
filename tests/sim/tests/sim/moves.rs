//! `movedFrom`.

use serde_json::{Value, json};
use settle_core::Kind;
use settle_sim::{
    Mishap, Sim,
    account::{SHARED, allow, aws_policy, existing_instances},
};

use crate::{door_support::*, support::*};

/// One entry in every section, each under `key`.
fn under(sim: &Sim, key: &str, moved_from: Value) -> Value {
    let existing = existing_instances(&sim.world().aws, NAME);
    let entries = json!({
        "policies": {"document": allow("s3:GetObject")},
        "roles": {"trust": ["ec2.amazonaws.com", "lambda.amazonaws.com"], "policies": [key]},
        "instanceProfiles": {"role": key},
        "instances": {"count": 2, "instanceProfile": key, "imageId": IMAGE, "instanceType": "t3.micro"},
        "functions": {"functionName": "fn-a", "role": key, "aliases": ["live"]},
        "attachments": {"user": SHARED, "policies": [key, aws_policy(2)]},
        "associations": {"instanceIds": [existing[0]], "instanceProfile": key},
        "bucketGrants": {"bucket": SHARED, "role": key, "actions": ["s3:GetObject"]},
    });
    let keyed = |(section, entry): (&String, &Value)| {
        (section.clone(), json!({key: with(entry, json!({"movedFrom": moved_from}))}))
    };
    entries.as_object().unwrap().iter().map(keyed).collect()
}

fn without_resource_tags(sim: &Sim) -> Vec<String> {
    facts(sim).into_iter().filter(|fact| !fact.contains("settle:resource")).collect()
}

#[test]
fn a_move_writes_only_our_tags_may_stay_in_the_spec_and_is_undone_by_the_earlier_spec() {
    story(async |sim| {
        let at_first = facts(sim);
        let first = apply(sim, &under(sim, "app", Value::Null)).await;
        let (before, untagged) = (facts(sim), without_resource_tags(sim));

        let moved = under(sim, "api", json!("app"));
        let plan = sim.plan(NAME, &sim.order(NAME, &moved)).await.unwrap();
        assert_eq!(plan.steps.iter().filter(|step| step.summary.starts_with("rename it from")).count(), 8);
        assert_eq!(plan.access, []);
        let (run, writes) = writes_of(sim, apply(sim, &moved)).await;
        assert_eq!(writes.actions(), ["ec2:CreateTags", "iam:TagInstanceProfile", "iam:TagPolicy", "iam:TagRole"]);
        assert_eq!((&run.outputs.roles["api"], without_resource_tags(sim)), (&first.outputs.roles["app"], untagged));
        let_writes_age().await;
        for spec in [moved, under(sim, "api", Value::Null)] {
            assert_eq!(sim.plan(NAME, &sim.order(NAME, &spec)).await.unwrap().steps, []);
            apply(sim, &spec).await;
        }
        assert_eq!(sim.drift(NAME).await.unwrap().steps, []);

        assert_eq!(apply(sim, &under(sim, "app", Value::Null)).await.outputs, first.outputs);
        assert_eq!(facts(sim), before);
        destroy(sim).await;
        assert_eq!(facts(sim), at_first);
        sim.check_nothing_claimed();
    });
}

#[test]
fn a_failed_run_takes_the_move_back() {
    story(async |sim| {
        let first = apply(sim, &under(sim, "app", Value::Null)).await;
        let_writes_age().await;
        always(sim, Mishap::Deny, "ec2:RunInstances");
        let run = fails(sim, &with(&under(sim, "api", json!("app")), json!({"instances.api.count": 3}))).await;
        assert_eq!((hits(sim).is_empty(), run.outputs), (false, first.outputs));
        let_writes_age().await;
        assert_eq!(sim.drift(NAME).await.unwrap().steps, []);
    });
}

#[test]
fn a_list_of_former_keys_serves_a_deployment_at_any_of_them_and_a_new_one() {
    for key in [None, Some("app"), Some("api")] {
        story(async |sim| {
            let mut first = None;
            if let Some(key) = key {
                first = Some(apply(sim, &under(sim, key, Value::Null)).await.outputs.roles[key].clone());
            }
            let run = apply(sim, &under(sim, "web", json!(["app", "api"]))).await;
            assert!(first.is_none_or(|first| first == run.outputs.roles["web"]));
        });
    }
}

#[test]
fn a_move_onto_a_key_that_stands_for_something_else_is_refused() {
    story(async |sim| {
        let role = json!({"trust": ["ec2.amazonaws.com"]});
        apply(sim, &json!({"roles": {"app": role, "api": role}})).await;
        let fault =
            refused(sim, sim.order(NAME, &json!({"roles": {"api": with(&role, json!({"movedFrom": "app"}))}}))).await;
        assert!(fault.kind == Kind::Conflict && fault.message.contains("cannot take over roles.app"), "{fault:?}");
    });
}

#[test]
fn the_old_key_of_a_moved_grant_can_grant_again() {
    story(async |sim| {
        let grant = |action| json!({"bucket": SHARED, "role": "app", "actions": [action]});
        let spec = with(&one_role(), json!({"bucketGrants.files": grant("s3:GetObject")}));
        apply(sim, &spec).await;
        let spec = with(&one_role(), json!({"bucketGrants.reads": grant("s3:GetObject")}));
        apply(sim, &with(&spec, json!({"bucketGrants.reads.movedFrom": "files"}))).await;
        // The check of a success finds both grants in the bucket's policy.
        apply(sim, &with(&spec, json!({"bucketGrants.files": grant("s3:PutObject")}))).await;
        let_writes_age().await;
        assert_eq!(sim.drift(NAME).await.unwrap().steps, []);
    });
}

#[test]
fn a_plan_that_deletes_a_key_and_creates_its_equal_suggests_the_move() {
    story(async |sim| {
        apply(sim, &under(sim, "app", Value::Null)).await;
        let suggested = async |spec: &Value| {
            let warnings = sim.plan(NAME, &sim.order(NAME, spec)).await.unwrap().warnings.into_iter();
            warnings.filter(|it| it.message.contains("add `movedFrom: app`")).map(|it| it.resource).collect::<Vec<_>>()
        };
        let renamed = under(sim, "api", Value::Null);
        let all = suggested(&renamed).await;
        assert!(
            ["policies.api", "roles.api", "instances.api", "bucketGrants.api"]
                .iter()
                .all(|it| all.contains(&it.to_string())),
            "{all:?}"
        );
        assert!(
            !suggested(&with(&renamed, json!({"roles.api.description": "another"})))
                .await
                .contains(&"roles.api".into())
        );
        assert_eq!(suggested(&under(sim, "api", json!("app"))).await, [""; 0]);
    });
}
