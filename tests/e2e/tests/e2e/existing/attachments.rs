use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use settle_e2e::{Deployment, Effect, Faults, Rule, quick};

use super::{fail_once, output, state_of};
use crate::faults::assert_says;

fn on_user_and_group(owner: &Deployment, policies: &[&str]) -> String {
    let (name, policies) = (&owner.name, json!(policies));
    format!(
        "attachments: {{a: {{user: {name}-user, policies: {policies}}}, b: {{group: {name}-group, policies: {policies}}}}}"
    )
}

async fn with_user_and_group(label: &str) -> Deployment {
    let all = Deployment::new(label);
    tokio::join!(all.existing_user("user"), all.existing_group("group"));
    all
}

async fn assert_both_have(all: &Deployment, policies: &[&str]) {
    for kind in ["user", "group"] {
        assert_eq!(state_of(all, kind, kind).await["policies"], json!(policies), "{kind}");
    }
}

#[tokio::test]
async fn deployments_take_turns_on_a_user_and_a_group_and_outlast_an_outside_writer() {
    let all = with_user_and_group("turns").await;
    let before = all.snapshot().await;
    all.faults(Faults { write_time: Duration::from_millis(400), ..Faults::calm() }).await;
    let outsider = |action| all.rule(Rule::new(Effect::ConcurrentModification).action(action).times(2));
    let outsiders = join_all(["AttachUserPolicy", "AttachGroupPolicy"].map(outsider)).await;
    let policies = ["A", "B", "C"].map(|letter| format!("arn:aws:iam::aws:policy/Team{letter}"));
    let teams = ["a", "b", "c"].map(|team| all.child(team));

    let apply = async |(team, policy): (&Deployment, &String)| {
        team.apply(&quick(&on_user_and_group(&all, &[policy]))).await.succeeds()
    };
    join_all(teams.iter().zip(&policies).map(apply)).await;
    assert_both_have(&all, &policies.each_ref().map(String::as_str)).await;
    join_all(teams.iter().map(async |team| team.destroy().await.succeeds())).await;

    all.assert_back_to(&before).await;
    assert_eq!(join_all(outsiders.iter().map(|rule| rule.fired())).await, [2, 2]);
    let collisions: Vec<_> =
        all.writes().await.into_iter().filter(|call| call.rule.is_none() && !call.succeeded()).collect();
    assert!(collisions.is_empty(), "{collisions:#?}");
}

#[tokio::test]
async fn a_policy_stays_until_its_last_claimant_leaves_and_for_good_if_it_was_there_first() {
    let all = with_user_and_group("counted").await;
    let (first, shared) = (all.existing_policy("first").await.arn, all.existing_policy("shared").await.arn);
    let iam = &all.direct().iam;
    iam.attach_user_policy().user_name(all.name_for("user")).policy_arn(&first).send().await.unwrap();
    iam.attach_group_policy().group_name(all.name_for("group")).policy_arn(&first).send().await.unwrap();
    let before = all.snapshot().await;
    let (a, b, spec) = (all.child("a"), all.child("b"), quick(&on_user_and_group(&all, &[&first, &shared])));
    a.apply(&spec).await.succeeds();
    b.apply(&spec).await.succeeds();

    a.destroy().await.succeeds();
    assert_both_have(&all, &[&first, &shared]).await;
    b.destroy().await.succeeds();

    all.assert_back_to(&before).await;
    let detached = all.writes().await.into_iter().filter(|call| call.action.starts_with("Detach"));
    assert_eq!(Vec::from_iter(detached.map(|call| call.parameters["PolicyArn"].clone())), [&*shared, &*shared]);
}

#[tokio::test]
async fn a_rollback_detaches_only_what_no_one_else_needs() {
    let all = with_user_and_group("undone").await;
    let (own, shared) = (all.existing_policy("own").await.arn, all.existing_policy("shared").await.arn);
    all.child("a").apply(&quick(&on_user_and_group(&all, &[&shared]))).await.succeeds();

    let has_both = async || state_of(&all, "user", "user").await["policies"] == json!([own, shared]);
    fail_once(&all.child("b"), &on_user_and_group(&all, &[&own, &shared]), has_both).await;

    assert_both_have(&all, &[&shared]).await;
}

#[tokio::test]
async fn a_quota_that_others_have_filled_is_reported_with_what_fills_it() {
    let all = with_user_and_group("quota").await;
    let fill = async |number| {
        let attach = all.direct().iam.attach_group_policy().group_name(all.name_for("group"));
        attach.policy_arn(format!("arn:aws:iam::aws:policy/Filler{number}")).send().await.unwrap()
    };
    join_all((0..9).map(fill)).await;
    let spec = quick("attachments: {a: {group: $NAME-group, policies: ['arn:aws:iam::aws:policy/ReadOnlyAccess']}}");

    // The last place goes after the plan was made, and so it is IAM that refuses.
    let attachment = all.rule(Rule::new(Effect::ConcurrentModification).action("AttachGroupPolicy")).await;
    all.start(&spec).await;
    attachment.wait_until_fired().await;
    fill(9).await;
    let before = all.snapshot().await;
    attachment.release().await;
    let by_iam = all.finish().await.exits(1);
    all.forget_calls().await;
    let by_planner = all.apply(&spec).await.exits(2);

    assert_eq!(by_iam["error"]["awsCode"], "LimitExceeded");
    for error in [&by_iam["error"], &by_planner["error"]] {
        assert_eq!([&error["kind"], &error["resource"]], ["quota", "attachments.a"]);
        assert_says(&error["message"], &["Filler0", "Filler9"]);
    }
    assert!(all.writes().await.is_empty());
    all.assert_back_to(&before).await;
}

#[tokio::test]
async fn the_example_puts_a_new_policy_on_a_role_a_user_and_a_group_and_takes_it_off() {
    let logs = Deployment::new("logs");
    tokio::join!(
        logs.existing_role("app", "ec2.amazonaws.com"),
        logs.existing_user("batch"),
        logs.existing_group("operators")
    );
    let before = logs.snapshot().await;

    let run = logs.apply(&quick(&logs.example("attachments").replace("legacy-", "$NAME-"))).await.succeeds();

    let policy = output(&run, "policies", "write-logs", "arn");
    for (kind, name) in [("role", "app"), ("user", "batch"), ("group", "operators")] {
        assert_eq!(state_of(&logs, kind, name).await["policies"], json!([policy]));
    }
    logs.destroy().await.succeeds();
    logs.assert_back_to(&before).await;
}
