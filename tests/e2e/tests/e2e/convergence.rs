//! The result of an apply depends on its spec alone. The simulation checks this for many more pairs.

use futures::future::join_all;
use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use settle_e2e::{Deployment, IMAGE, Snapshot};

#[tokio::test]
async fn applying_one_spec_and_then_another_equals_applying_the_other_and_destroy_leaves_nothing() {
    let pair = async |seed| {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (first, second) = (random_spec(rng), random_spec(rng));
        let (both, alone) = ([&first, &second], [&second]);
        let (after_both, after_second) = tokio::join!(apply_in_turn(&both), apply_in_turn(&alone));
        assert_eq!(after_both, after_second, "seed {seed}: {first} and then {second}");
    };
    join_all((0..4).map(pair)).await;
}

/// Gives the account after the last spec.
async fn apply_in_turn(specs: &[&Value]) -> Vec<String> {
    let test = Deployment::new("pair");
    for spec in specs.iter().map(ToString::to_string) {
        test.apply(&spec).await.succeeds();
        assert_eq!(test.plan(&spec).await.succeeds()["steps"], json!([]), "{spec}");
    }
    let applied = anonymous(test.snapshot().await, &test.name);
    test.destroy().await.succeeds();
    assert_eq!(test.snapshot().await, Snapshot::new());
    applied
}

/// Names are fixed, so that two deployments can be compared.
fn random_spec(rng: &mut ChaCha8Rng) -> Value {
    let mut pick = |choices: Value| choices.as_array().unwrap().choose(rng).unwrap().clone();
    let documents = ["sqs:ListQueues", "sns:ListTopics"]
        .map(|action| json!({"Statement": {"Effect": "Allow", "Action": action, "Resource": "*"}}));
    let mut spec = json!({
        "options": {"settle": 0},
        "tags": pick(json!([{}, {"team": "a"}, {"team": "b", "cost": "1"}])),
        "policies": {
            "one": {"name": "$NAME-one", "document": pick(json!(documents))},
            "two": {"name": pick(json!(["$NAME-two", "$NAME-deux"])), "document": pick(json!(documents))},
        },
        "roles": {"app": {
            "name": "$NAME-app",
            "trust": pick(json!([["ec2.amazonaws.com"], ["ec2.amazonaws.com", "ssm.amazonaws.com"]])),
            "policies": pick(json!([[], ["one"], ["two"], ["one", "two"]])),
            "inlinePolicies": pick(json!([{}, {"own": documents[0]}, {"own": documents[1]}])),
        }},
        "instanceProfiles": {"app": {"name": pick(json!(["$NAME-blue", "$NAME-green"])), "role": "app"}},
    });
    let instance_type = pick(json!(["t3.micro", "t3.small"]));
    if let count @ 1.. = rng.random_range(0..3) {
        let web = json!({"count": count, "instanceProfile": "app", "imageId": IMAGE, "instanceType": instance_type});
        spec["instances"] = json!({"web": web});
    }
    spec
}

/// Without the ids and tokens that differ between deployments.
fn anonymous(account: Snapshot, name: &str) -> Vec<String> {
    let describe = |mut resource: Value| {
        resource["id"] = Value::Null;
        resource["tags"].as_object_mut().unwrap().retain(|key, _| !key.starts_with("settle:"));
        resource.to_string().replace(name, "NAME")
    };
    let mut resources: Vec<_> = account.into_values().map(describe).collect();
    resources.sort();
    resources
}
