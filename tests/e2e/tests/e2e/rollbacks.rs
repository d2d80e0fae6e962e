//! A run that fails leaves the account as it was, or says what is left.

use std::collections::BTreeMap;

use futures::future::join_all;
use settle_e2e::{AwsError, Deployment, Effect, Rule, quick};

use crate::evidence::*;

const CREATE: &str = "
tags: {stage: one}
policies:
  read: {document: {Statement: [{Effect: Allow, Action: 'sqs:ListQueues', Resource: '*'}]}}
roles:
  app:
    description: Before
    trust: [ec2.amazonaws.com]
    policies: [read]
    inlinePolicies: {own: {Statement: [{Effect: Allow, Action: 'sns:Publish', Resource: '*'}]}}
instanceProfiles:
  app: {role: app}
instances:
  web:
    count: 2
    instanceProfile: app
    imageId: ami-0123456789abcdef0
    instanceType: t3.micro
    securityGroupIds: [sg-0000000a]
attachments:
  legacy: {role: $NAME-legacy, policies: [read]}
";

const FUNCTION: &str = "
roles:
  worker: {namePrefix: $NAME-blue-, trust: [lambda.amazonaws.com]}
functions:
  api: {functionName: $NAME-api, role: worker, aliases: [live]}
";

/// Deployments that share out the denials of one change.
const LANES: usize = 3;

/// What a change calls only after its commit, when there is no going back.
const AFTER_THE_COMMIT: [&str; 3] = ["RemoveRoleFromInstanceProfile", "DeleteInstanceProfile", "DeleteRole"];

async fn starting_from(first: Option<&str>, second: &str) -> Deployment {
    let test = Deployment::new("deny");
    test.existing_role("legacy", "ec2.amazonaws.com").await;
    if second.contains("functions:") {
        test.existing_function("api").await;
    }
    if let Some(first) = first {
        given(&test, &quick(first)).await;
    }
    test
}

/// Learns the writes of a change from an undisturbed run, then denies each in a run of its own. Gives their number.
async fn deny_each_write(first: Option<&str>, second: &str) -> usize {
    let undisturbed = starting_from(first, second).await;
    undisturbed.apply(&quick(second)).await.succeeds();
    let (writes, mut seen) = (undisturbed.writes().await, BTreeMap::new());
    let denials: Vec<(&str, u64)> = (writes.iter().filter(|call| call.succeeded()).map(|call| call.action.as_str()))
        .filter(|action| !AFTER_THE_COMMIT.contains(action))
        .map(|action| (action, *seen.entry(action).and_modify(|count| *count += 1).or_insert(1)))
        .collect();

    let lane = async |index: usize| {
        let test = starting_from(first, second).await;
        let before = test.snapshot().await;
        for &(action, nth) in denials.iter().skip(index).step_by(LANES) {
            // A lasting denial of a later call would also stop the undo of the earlier one, and a single one is retried.
            let invalid = Effect::Error(AwsError::new(400, "ValidationError", "The request is not valid."));
            let (rule, kind) =
                if nth == 1 { (Rule::new(Effect::Deny), "denied") } else { (Rule::new(invalid).nth(nth), "invalid") };
            let denial = test.rule(rule.action(action)).await;

            let outcome = test.apply(&quick(second)).await;

            let (error, which) = (&outcome.json["error"], format!("{action} {nth}: {}", outcome.stderr));
            assert!(outcome.code == 1 && denial.fired().await > 0, "{which}");
            assert!(error["kind"] == kind && text(&error["message"]).contains(action), "{which}");
            assert_eq!(test.snapshot().await, before, "{which}");
            denial.release().await;
        }
        test.apply(&quick(second)).await.succeeds();
        assert_converged(&test, &quick(second)).await;
    };
    join_all((0..LANES).map(lane)).await;
    denials.len()
}

#[tokio::test]
async fn whichever_step_of_a_create_is_denied_the_account_is_as_before() {
    assert_eq!(deny_each_write(None, CREATE).await, 9);
}

#[tokio::test]
async fn whichever_step_of_an_update_is_denied_the_account_is_as_before() {
    let first = edited(CREATE, &[("count: 2", "count: 1")]);
    let edits = [
        ("stage: one", "stage: two"),
        ("sqs:ListQueues", "sqs:GetQueueUrl"),
        ("sns:Publish", "sns:Subscribe"),
        ("Before", "After"),
        ("[ec2.amazonaws.com]", "[ec2.amazonaws.com, ssm.amazonaws.com]"),
        ("    policies: [read]", "    policies: [read, 'arn:aws:iam::aws:policy/More']"),
        ("{role: app}", "{role: app, path: /moved/}"),
        ("sg-0000000a", "sg-0000000b"),
    ];
    assert_eq!(deny_each_write(Some(&first), &edited(CREATE, &edits)).await, 13);
}

#[tokio::test]
async fn whichever_step_of_a_functions_move_is_denied_the_account_is_as_before() {
    assert_eq!(deny_each_write(Some(FUNCTION), &edited(FUNCTION, &[("blue", "green")])).await, 4);
}

#[tokio::test]
async fn a_step_that_fails_halfway_is_undone_too() {
    let test = Deployment::new("half");
    given(&test, &quick(&edited(ROLE, &[("trust", "tags: {old: a}, trust")]))).await;
    let before = test.snapshot().await;
    let denial = test.rule(Rule::new(Effect::Deny).action("TagRole").containing("=new\n")).await;

    test.apply(&quick(&edited(ROLE, &[("trust", "tags: {new: b}, trust")]))).await.exits(1);

    assert_denial_ended_it_soon(denial.fired().await);
    assert_eq!(actions(&test.writes().await)[..2], ["UntagRole", "TagRole"]);
    assert_eq!(test.snapshot().await, before);
}

#[tokio::test]
async fn a_rollback_that_cannot_finish_is_stuck_and_the_next_run_clears_it() {
    let clear_by = async |destroying: bool| {
        let test = Deployment::new("stuck");
        let denials = ["RunInstances", "DeleteRole"].map(|action| test.rule(Rule::new(Effect::Deny).action(action)));
        let denials = join_all(denials).await;

        let run = test.apply(&quick(FLEET)).await.exits(3);

        let left = test.snapshot().await;
        assert_eq!((text(&run["status"]), left.len()), ("stuck", 1), "{left:#?}");
        assert_mentions(&run["error"]["remaining"], text(&only(&left, "role")["arn"]));
        test.command("status", &[]).await.exits(3);
        join_all(denials.iter().map(|denial| denial.release())).await;
        if destroying {
            test.destroy().await.succeeds();
            assert!(test.snapshot().await.is_empty());
        } else {
            let run = test.apply(&quick(FLEET)).await.succeeds();
            assert_eq!(only(&test.snapshot().await, "role")["arn"], arn_of(&run, "roles", "app"));
            assert_converged(&test, &quick(FLEET)).await;
        }
    };
    join_all([true, false].map(clear_by)).await;
}

#[tokio::test]
async fn a_revocation_that_cannot_finish_is_stuck_and_the_next_run_clears_it() {
    let test = Deployment::new("revoke");
    let run = given(&test, &quick(ROLE)).await;
    let without = quick(&edited(ROLE, &[("[read]", "[]")]));
    let denial = test.rule(Rule::new(Effect::Deny).action("DetachRolePolicy")).await;

    let stuck = test.apply(&without).await.exits(3);

    assert_eq!(stuck["error"]["kind"], "denied");
    assert_mentions(&stuck["error"]["remaining"], &format!("detach policy {}", name_of(&run, "policies", "read")));
    denial.release().await;
    test.apply(&without).await.succeeds();
    assert!(items(&only(&test.snapshot().await, "role")["policies"]).is_empty());
}

#[tokio::test]
async fn a_replaced_role_that_cannot_be_deleted_is_a_warning_and_the_next_run_deletes_it() {
    let test = Deployment::new("tidy");
    let old = given(&test, &quick(ROLE)).await;
    let moved = quick(&edited(ROLE, &[("trust", "path: /moved/, trust")]));
    let denial = test.rule(Rule::new(Effect::Deny).action("DeleteRole")).await;

    let new = test.apply(&moved).await.succeeds();

    assert_mentions(&new["warnings"], name_of(&old, "roles", "app"));
    denial.release().await;
    test.apply(&moved).await.succeeds();
    assert_eq!(only(&test.snapshot().await, "role")["arn"], arn_of(&new, "roles", "app"));
}
