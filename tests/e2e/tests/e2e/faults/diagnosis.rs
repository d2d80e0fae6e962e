//! What a failure says, and that it leaves the account as it was.

use futures::future::join_all;
use serde_json::Value;
use settle_e2e::{AwsError, Deployment, Effect, Rule, Snapshot, quick};

use super::{SERVER, assert_says};
use crate::evidence::assert_denial_ended_it_soon;

const FLEXIBLE: &str = "
    instances:
      web:
        imageId: ami-0123456789abcdef0
        instanceType: [t3.micro, t3.small]
        subnetIds: [subnet-0a1b2c3d, subnet-1a2b3c4d]";

/// Applies `spec` with `effect` on every call of `action`. Gives the run's error and the number of calls.
async fn fail(spec: &str, action: &str, effect: Effect) -> (Value, u64) {
    let server = Deployment::new("fails");
    let rule = server.rule(Rule::new(effect).action(action)).await;
    let run = server.apply(&quick(spec)).await.exits(1);
    assert_eq!(run["status"], "failed");
    assert!(run["error"]["awsRequestId"].as_str().is_some_and(|id| !id.is_empty()), "{run:#}");
    server.assert_back_to(&Snapshot::new()).await;
    (run["error"].clone(), rule.fired().await)
}

#[tokio::test]
async fn a_denial_ends_the_run_within_seconds_and_names_the_action_and_what_denied_it() {
    let cases = [
        (Effect::Deny, "RunInstances", "instances.web", "UnauthorizedOperation", "Allow ec2:RunInstances"),
        (Effect::DenyByBoundary, "CreateRole", "roles.app", "AccessDenied", "boundary denies iam:CreateRole"),
        (
            Effect::DenyByServiceControlPolicy,
            "AddRoleToInstanceProfile",
            "instanceProfiles.app",
            "AccessDenied",
            "service control policy denies iam:AddRoleToInstanceProfile",
        ),
    ];
    join_all(cases.map(async |(effect, action, resource, code, hint)| {
        let (error, calls) = fail(SERVER, action, effect).await;
        assert_eq!([&error["kind"], &error["resource"], &error["awsCode"]], ["denied", resource, code]);
        assert_says(&error["hint"], &[hint]);
        assert_denial_ended_it_soon(calls);
    }))
    .await;
}

#[tokio::test]
async fn a_denial_inside_another_services_error_is_a_denial() {
    let message = "Unable to use the key due to reason: User: arn:aws:sts::123456789012:assumed-role/a/b is not \
        authorized to perform: kms:CreateGrant (Service: AWSKMS; Status Code: 403; Error Code: AccessDenied; Proxy: null)";
    join_all([400, 500].map(async |status| {
        let wrapped = Effect::Error(AwsError::new(status, "FailedResourceAccessException", message));
        let (error, calls) = fail(SERVER, "RunInstances", wrapped).await;
        assert_eq!([&error["kind"], &error["awsCode"]], ["denied", "FailedResourceAccessException"]);
        assert_says(&error["hint"], &["kms:CreateGrant"]);
        assert_denial_ended_it_soon(calls);
    }))
    .await;
}

#[tokio::test]
async fn expired_credentials_end_the_run_and_are_named_as_the_cause() {
    join_all([("CreateRole", "ExpiredToken"), ("RunInstances", "RequestExpired")].map(async |(action, code)| {
        let (error, calls) = fail(SERVER, action, Effect::ExpiredToken).await;
        assert_eq!([&error["kind"], &error["awsCode"]], ["credentials", code]);
        assert!((2..=4).contains(&calls), "{calls} calls");
    }))
    .await;
}

#[tokio::test]
async fn an_unknown_refusal_is_not_retried_and_an_unknown_server_error_is() {
    let novel = |status| Effect::Error(AwsError::new(status, "SomethingNew", "Never seen before"));
    let (error, calls) = fail(SERVER, "RunInstances", novel(400)).await;
    assert_eq!([&error["kind"], &error["awsCode"]], ["invalid", "SomethingNew"]);
    assert_eq!(calls, 1);

    let server = Deployment::new("stumbles");
    let rule = server.rule(Rule::new(novel(503)).action("RunInstances").times(2)).await;
    server.apply(&quick(FLEXIBLE)).await.succeeds();
    assert_eq!((rule.fired().await, server.instances().await.len()), (2, 1));
}

#[tokio::test]
async fn a_launch_without_capacity_tries_each_subnet_and_then_the_next_type() {
    let server = Deployment::new("capacity");
    server.rule(Rule::new(Effect::NoCapacity).action("RunInstances").containing("t3.micro")).await;

    server.apply(&quick(FLEXIBLE)).await.succeeds();

    let launches = server.calls_to("RunInstances").await;
    let tried: Vec<_> =
        launches.iter().map(|call| (call.parameter("InstanceType").unwrap(), call.succeeded())).collect();
    assert_eq!(tried, [("t3.micro", false), ("t3.micro", false), ("t3.small", true)]);
    assert_eq!(server.census().await, "1 instance");
}

#[tokio::test]
async fn no_capacity_anywhere_fails_and_lists_what_was_tried() {
    let (error, calls) = fail(FLEXIBLE, "RunInstances", Effect::NoCapacity).await;
    assert_eq!([&error["kind"], &error["awsCode"]], ["capacity", "InsufficientInstanceCapacity"]);
    assert_says(&error["message"], &["t3.micro, t3.small", "subnet-0a1b2c3d, subnet-1a2b3c4d"]);
    assert_eq!(calls, 4);
}

#[tokio::test]
async fn a_role_that_does_not_trust_its_consumer_is_refused_before_any_write() {
    let orders = Deployment::new("mistrust");
    let (_, role) = tokio::join!(orders.existing_function("api"), orders.existing_role("web", "ec2.amazonaws.com"));
    let spec = |role: &str| {
        quick(&format!("{}\nfunctions: {{api: {{functionName: $NAME-api, role: '{role}'}}}}", super::ROLE))
    };

    for role in ["app", &role.arn] {
        let error = &orders.apply(&spec(role)).await.exits(2)["error"];
        assert_eq!(error["kind"], "invalid");
        assert_says(error, &["functions.api", "lambda.amazonaws.com"]);
    }
    assert!(orders.writes().await.is_empty());
}
