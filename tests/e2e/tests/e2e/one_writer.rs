//! One writer for each role, and one run for each deployment.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use settle_e2e::{Deployment, Effect, Faults, Rule, eventually, quick};

use crate::evidence::*;

async fn collisions(test: &Deployment) -> usize {
    test.calls().await.iter().filter(|call| call.error.as_deref() == Some("ConcurrentModification")).count()
}

#[tokio::test]
async fn eight_policies_on_one_role_are_all_attached_without_a_collision() {
    let test = Deployment::new("eight");
    test.faults(Faults { write_time: Duration::from_millis(300), ..Faults::calm() }).await;

    test.apply(&quick(&test.example("eight-policies"))).await.succeeds();

    assert_eq!(items(&only(&test.snapshot().await, "role")["policies"]).len(), 8);
    assert_eq!(collisions(&test).await, 0);
}

#[tokio::test]
async fn eight_deployments_take_turns_on_one_role_however_they_spell_it() {
    let test = Deployment::new("turns");
    let role = test.existing_role("shared", "ec2.amazonaws.com").await;
    let before = test.snapshot().await;
    test.faults(Faults { write_time: Duration::from_secs(1), ..Faults::calm() }).await;
    let teams: Vec<_> = (0..8).map(|index| test.child(&index.to_string())).collect();
    let spellings = [role.name.clone(), role.name.to_uppercase(), role.arn.clone()];
    let apply = async |(index, team): (usize, &Deployment)| {
        let (role, policy) = (&spellings[index % 3], format!("arn:aws:iam::aws:policy/Policy{index}"));
        team.apply(&quick(&format!("attachments: {{own: {{role: '{role}', policies: ['{policy}']}}}}")))
            .await
            .succeeds()
    };

    let runs = join_all(teams.iter().enumerate().map(apply)).await;

    assert_eq!(items(&only(&test.snapshot().await, "role")["policies"]).len(), 8);
    assert!(runs.iter().any(|run| !steps(run, "attach")[0]["waitingFor"].is_null()), "none met a lease: {runs:#?}");
    join_all(teams.iter().map(async |team| team.destroy().await.succeeds())).await;
    assert_eq!(test.snapshot().await, before);
    assert_eq!(collisions(&test).await, 0);
}

#[tokio::test]
async fn a_request_for_a_busy_deployment_queues_and_supersedes_the_one_queued_before_it() {
    let test = Deployment::new("queue");
    let fleet_of = |count: &str| quick(&edited(FLEET, &[("count: 2", count)]));
    test.faults(Faults::consumers_lag(never())).await;
    let first = test.start(&fleet_of("count: 1")).await;
    refusal(&test, "RunInstances", "Invalid IAM Instance Profile").await;

    let overtake = async {
        eventually("the second request is queued", async || {
            let runs = test.command("runs", &[]).await.succeeds();
            (items(&runs["items"]).len() == 2).then(|| assert_eq!(runs["items"][0]["status"], "queued"))
        })
        .await;
        test.start(&fleet_of("count: 2")).await
    };
    let nine = fleet_of("count: 9");
    let (second, third) = tokio::join!(test.apply(&nine), overtake);
    assert_eq!([&second.exits(5)["status"], &third["status"]], ["superseded", "queued"]);
    test.faults(Faults::calm()).await;

    let last = test.command("status", &["--run", text(&third["id"]), "--follow"]).await.succeeds();
    let first = test.command("status", &["--run", text(&first["id"])]).await.succeeds();
    assert_eq!([&first["status"], &last["status"]], ["succeeded"; 2]);
    assert!(text(&first["endedAt"]) <= text(&last["startedAt"]));
    assert_eq!(ids_of(&last, "web")[..1], ids_of(&first, "web"));
    assert_eq!(done(&test.calls().await, "RunInstances").len(), 2);
}

const IAM_WRITES: [&str; 28] = [
    "AddRoleToInstanceProfile",
    "AttachGroupPolicy",
    "AttachRolePolicy",
    "AttachUserPolicy",
    "CreateInstanceProfile",
    "CreatePolicy",
    "CreatePolicyVersion",
    "CreateRole",
    "DeleteInstanceProfile",
    "DeletePolicy",
    "DeletePolicyVersion",
    "DeleteRole",
    "DeleteRolePolicy",
    "DetachGroupPolicy",
    "DetachRolePolicy",
    "DetachUserPolicy",
    "PutRolePermissionsBoundary",
    "PutRolePolicy",
    "RemoveRoleFromInstanceProfile",
    "SetDefaultPolicyVersion",
    "TagInstanceProfile",
    "TagPolicy",
    "TagRole",
    "UntagInstanceProfile",
    "UntagPolicy",
    "UntagRole",
    "UpdateAssumeRolePolicy",
    "UpdateRole",
];

const EVERY_KIND: &str = "
tags: {first: a}
policies:
  read: {document: {Statement: [{Effect: Allow, Action: 'sqs:ListQueues', Resource: '*'}]}}
roles:
  app:
    description: Before
    trust: [ec2.amazonaws.com]
    policies: [read]
    inlinePolicies: {own: {Statement: [{Effect: Allow, Action: 'sns:ListTopics', Resource: '*'}]}}
  taken: {name: $NAME-taken, adopt: true, trust: [ec2.amazonaws.com]}
instanceProfiles:
  app: {role: app}
attachments:
  user: {user: $NAME-user, policies: [read]}
  group: {group: $NAME-group, policies: [read]}
";

#[tokio::test]
async fn a_collision_with_an_outside_writer_is_retried_on_every_kind_of_iam_write() {
    let test = Deployment::new("outside");
    tokio::join!(test.existing_user("user"), test.existing_group("group"));
    let before = test.snapshot().await;
    test.existing_role("taken", "ec2.amazonaws.com").await;
    let collide = |action| test.rule(Rule::new(Effect::ConcurrentModification).action(action).times(1));
    let rules = join_all(IAM_WRITES.map(collide)).await;
    let changed = edited(
        EVERY_KIND,
        &[
            ("first", "second"),
            ("ListQueues", "GetQueueUrl"),
            ("Before", "After"),
            ("[ec2.", "[sns.amazonaws.com, ec2."),
        ],
    );
    let doomed = format!("{changed}instances: {{web: {{instanceProfile: app, launchTemplate: any}}}}");

    test.apply(&quick(EVERY_KIND)).await.succeeds();
    // Only a rollback sets a policy's default version.
    let applied = test.snapshot().await;
    test.rule(Rule::new(Effect::Deny).action("RunInstances")).await;
    assert_eq!(test.apply(&quick(&doomed)).await.exits(1)["error"]["kind"], "denied");
    assert_eq!(test.snapshot().await, applied);
    test.apply(&quick(&changed)).await.succeeds();
    test.destroy().await.succeeds();

    assert_eq!(test.snapshot().await, before);
    let writes = test.writes().await;
    let made = writes.iter().filter(|call| call.service == "iam" && call.succeeded()).map(|call| call.action.as_str());
    assert_eq!(made.collect::<BTreeSet<_>>(), IAM_WRITES.into());
    for (action, rule) in IAM_WRITES.iter().zip(rules) {
        assert_eq!(rule.fired().await, 1, "{action}");
    }
}
