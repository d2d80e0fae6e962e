use serde_json::{Value, json};
use settle_e2e::{ACCOUNT, Deployment, Sandbox, quick};

use super::{fail_once, output, state_of};
use crate::faults::assert_says;

const ADOPT_ALL: &str = "
tags: {team: data}
policies:
  read: {name: $NAME-read, adopt: true, document: {Statement: [{Effect: Allow, Action: 'sns:ListTopics', Resource: '*'}]}}
roles:
  app: {name: $NAME-app, adopt: true, trust: [ec2.amazonaws.com, ssm.amazonaws.com], policies: [read]}
instanceProfiles:
  app: {name: $NAME-app, adopt: true, role: app}";

/// A policy, and a profile whose role has another policy that the spec does not list.
async fn made_by_hand(label: &str, is_bounded: bool) -> Deployment {
    let legacy = Deployment::new(label);
    let (role, _) = tokio::join!(legacy.existing_profile("app"), legacy.existing_policy("read"));
    let iam = &legacy.direct().iam;
    iam.attach_role_policy().role_name(&role.name).policy_arn("arn:aws:iam::aws:policy/Extra").send().await.unwrap();
    if is_bounded {
        let bound = iam.put_role_permissions_boundary().role_name(&role.name);
        bound.permissions_boundary("arn:aws:iam::aws:policy/PowerUserAccess").send().await.unwrap();
    }
    legacy
}

fn steps<'a>(plan: &'a Value, action: &str) -> Vec<&'a Value> {
    plan["steps"].as_array().unwrap().iter().filter(|step| step["action"] == action).collect()
}

#[tokio::test]
async fn the_plan_shows_how_adopted_resources_differ_and_apply_changes_them_in_place() {
    let (legacy, spec) = (made_by_hand("adopt", false).await, quick(ADOPT_ALL));
    let before = legacy.snapshot().await;

    let plan = legacy.plan(&spec).await.succeeds();

    let adopted: Vec<_> = steps(&plan, "adopt").iter().map(|step| &step["resource"]).collect();
    assert_eq!(adopted, ["policies.read", "roles.app", "instanceProfiles.app"]);
    let side = |side: &str| Value::from_iter(steps(&plan, "update").iter().map(|step| step[side].clone()));
    assert_says(&side("before"), &["sqs:ListQueues", r#""permissionsBoundary":null"#]);
    assert_says(&side("after"), &["sns:ListTopics", "ssm.amazonaws.com", legacy.sandbox.output("BoundaryArn")]);
    assert_says(steps(&plan, "detach")[0], &["policy/Extra"]);
    assert!(steps(&plan, "create").is_empty() && legacy.writes().await.is_empty());

    let run = legacy.apply_with(&spec, &["--expect", plan["digest"].as_str().unwrap()]).await.succeeds();

    let after = legacy.snapshot().await;
    assert!(after.keys().eq(before.keys()));
    for (key, now) in &after {
        assert_eq!([&now["id"], &now["arn"]], [&before[key]["id"], &before[key]["arn"]]);
        assert_eq!(now["tags"]["team"], "data");
    }
    let role = state_of(&legacy, "role", "app").await;
    assert_eq!(role["policies"], json!([output(&run, "policies", "read", "arn")]));
    assert_eq!(role["boundary"], legacy.sandbox.output("BoundaryArn"));
    assert_eq!(legacy.plan(&spec).await.succeeds()["steps"], json!([]));
}

#[tokio::test]
async fn a_rollback_gives_adopted_resources_back_unchanged() {
    futures::future::join_all([false, true].map(async |is_bounded| {
        let legacy = made_by_hand("giveback", is_bounded).await;
        let before = legacy.snapshot().await;
        // A role's first boundary cannot be taken off again, so its edits wait for the commit.
        let edit = if is_bounded { "AttachRolePolicy" } else { "TagRole" };

        fail_once(&legacy, ADOPT_ALL, async || {
            !legacy.calls_to(edit).await.is_empty() && !legacy.calls_to("CreatePolicyVersion").await.is_empty()
        })
        .await;

        legacy.assert_back_to(&before).await;
    }))
    .await;
}

#[tokio::test]
async fn only_what_the_template_lists_and_no_other_deployment_holds_can_be_adopted() {
    let sandbox = Sandbox::private(&["--parameter", &format!("Adoptable=arn:aws:iam::{ACCOUNT}:role/*-listed")]);
    let all = sandbox.deployment("guard");
    let (listed, unlisted) = (all.child("listed"), all.child("unlisted"));
    let lambda = "lambda.amazonaws.com";
    tokio::join!(all.existing_role("listed", lambda), all.existing_role("unlisted", lambda));
    let spec = |deployment: &Deployment| quick(&deployment.example("adopt"));

    let denied = unlisted.apply(&spec(&unlisted)).await.exits(2);
    let unasked = listed.apply(&spec(&listed).replace("adopt: true", "adopt: false")).await.exits(2);
    assert!(all.writes().await.is_empty());
    listed.apply(&spec(&listed)).await.succeeds();
    let rival = format!("roles: {{app: {{name: {}, adopt: true, trust: [{lambda}]}}}}", listed.name);
    let taken = all.child("rival").apply(&quick(&rival)).await.exits(2);

    assert_says(&denied["error"], &[r#""denied""#, "Adoptable"]);
    assert_says(&unasked["error"], &[r#""conflict""#, "adopt: true"]);
    assert_says(&taken["error"], &[r#""conflict""#, "managed by the deployment"]);
    listed.destroy().await.succeeds();
    assert_eq!(all.census().await, "2 role", "the example retains its role");
}
