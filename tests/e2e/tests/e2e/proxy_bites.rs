//! A plain SDK client meets, through the proxy, the failures that `settle` exists to prevent.

use std::time::Duration;

use aws_sdk_ec2::operation::run_instances::builders::RunInstancesFluentBuilder;
use aws_sdk_ec2::types::{IamInstanceProfileSpecification, InstanceType};
use aws_sdk_iam::error::ProvideErrorMetadata;
use futures::future::join_all;
use serde_json::json;
use settle_e2e::{Aws, Delay, Deployment, Faults, IMAGE, eventually, failure, trust};

/// Longer than any test, so that nothing depends on the machine's speed.
fn never() -> Delay {
    Delay::seconds(3600.0)
}

pub fn launch(aws: &Aws, profile: &str) -> RunInstancesFluentBuilder {
    let profile = IamInstanceProfileSpecification::builder().name(profile).build();
    let launch = aws.ec2.run_instances().image_id(IMAGE).instance_type(InstanceType::T3Micro);
    launch.min_count(1).max_count(1).iam_instance_profile(profile)
}

async fn create_role(aws: &Aws, name: &str, principal: &str) -> String {
    let created = aws.iam.create_role().role_name(name).assume_role_policy_document(trust(principal)).send().await;
    created.unwrap().role.unwrap().arn
}

async fn create_profile(aws: &Aws, name: &str) {
    create_role(aws, name, "ec2.amazonaws.com").await;
    aws.iam.create_instance_profile().instance_profile_name(name).send().await.unwrap();
    aws.iam.add_role_to_instance_profile().instance_profile_name(name).role_name(name).send().await.unwrap();
}

#[tokio::test]
async fn a_launch_on_a_new_profile_meets_both_errors_before_it_succeeds() {
    let test = Deployment::new("launch");
    let (aws, name) = (test.proxied(), &test.name);
    test.faults(Faults::consumers_lag(never())).await;
    create_profile(aws, name).await;

    assert_eq!(
        failure(launch(aws, name).send().await),
        format!(
            "InvalidParameterValue: Value ({name}) for parameter iamInstanceProfile.name is invalid. \
             Invalid IAM Instance Profile name"
        )
    );
    test.faults(Faults { ec2_role: never(), ..Faults::calm() }).await;
    assert!(failure(launch(aws, name).send().await).ends_with("has no associated IAM Roles"));
    test.faults(Faults::consumers_lag(Delay::seconds(1.0))).await;
    eventually("the launch is accepted", async || launch(aws, name).send().await.ok()).await;
}

#[tokio::test]
async fn an_accepted_launch_can_be_followed_by_a_refused_one() {
    let test = Deployment::new("flap");
    test.faults(Faults::consumers_lag(Delay::between(0.0, 3600.0))).await;
    create_profile(test.proxied(), &test.name).await;

    eventually("a launch is accepted", async || launch(test.proxied(), &test.name).send().await.ok()).await;
    let refusal = eventually("one is refused", async || launch(test.proxied(), &test.name).send().await.err()).await;
    assert_eq!(refusal.code(), Some("InvalidParameterValue"));
}

#[tokio::test]
async fn eight_attachments_to_one_role_at_once_collide() {
    let test = Deployment::new("eight");
    let role = test.existing_role("role", "ec2.amazonaws.com").await;
    test.faults(Faults { write_time: Duration::from_secs(3), ..Faults::calm() }).await;

    let attach = |index: usize| {
        let name = if index.is_multiple_of(2) { role.name.clone() } else { role.name.to_uppercase() };
        let policy = format!("arn:aws:iam::aws:policy/Policy{index}");
        test.proxied().iam.attach_role_policy().role_name(name).policy_arn(policy).send()
    };
    let (accepted, refused): (Vec<_>, Vec<_>) = join_all((0..8).map(attach)).await.into_iter().partition(Result::is_ok);

    assert!(!accepted.is_empty() && !refused.is_empty());
    for refusal in refused {
        assert_eq!(
            failure(refusal),
            "ConcurrentModification: Another request updating the entity is in progress. Please try again later."
        );
    }
    let attached = &test.snapshot().await[&format!("role/{}", role.name)]["policies"];
    assert_eq!(attached.as_array().unwrap().len(), accepted.len());
}

#[tokio::test]
async fn a_new_role_is_refused_by_lambda_and_as_a_principal_until_it_has_propagated() {
    let test = Deployment::new("new");
    let (aws, function, bucket) =
        (test.proxied(), test.existing_function("api").await, test.existing_bucket("b").await);
    test.faults(Faults::consumers_lag(never())).await;
    let role = create_role(aws, &test.name, "lambda.amazonaws.com").await;
    let grant = json!({"Effect": "Allow", "Principal": {"AWS": role}, "Action": "s3:GetObject", "Resource": "*"});
    let switch = aws.lambda.update_function_configuration().function_name(function.name).role(&role);
    let trusting = aws.iam.create_role().role_name(test.name_for("other")).assume_role_policy_document(trust(&role));
    let granting = aws.s3.put_bucket_policy().bucket(bucket).policy(json!({"Statement": [grant]}).to_string());

    assert!(failure(switch.clone().send().await).ends_with("cannot be assumed by Lambda."));
    assert!(
        failure(trusting.clone().send().await).ends_with(&format!("Invalid principal in policy: \"AWS\":\"{role}\""))
    );
    assert_eq!(failure(granting.clone().send().await), "MalformedPolicy: Invalid principal in policy");

    test.faults(Faults::calm()).await;
    switch.send().await.unwrap();
    trusting.send().await.unwrap();
    granting.send().await.unwrap();
}

#[tokio::test]
async fn reads_and_deletes_lag_behind_writes() {
    let test = Deployment::new("stale");
    let (iam, old) = (&test.proxied().iam, test.existing_role("old", "ec2.amazonaws.com").await.name);
    let policy = test.existing_policy("read").await.arn;
    test.direct().iam.attach_role_policy().role_name(&old).policy_arn(&policy).send().await.unwrap();
    test.faults(Faults { iam_reads: never(), iam_deletes: never(), ..Faults::calm() }).await;
    create_role(test.proxied(), &test.name, "ec2.amazonaws.com").await;
    iam.detach_role_policy().role_name(&old).policy_arn(&policy).send().await.unwrap();
    let attached =
        async || iam.list_attached_role_policies().role_name(&old).send().await.unwrap().attached_policies().len();

    assert!(failure(iam.get_role().role_name(&test.name).send().await).starts_with("NoSuchEntity: The role with name"));
    assert_eq!(attached().await, 1);
    assert!(failure(iam.delete_role().role_name(&old).send().await).starts_with("DeleteConflict"));

    test.faults(Faults::calm()).await;
    iam.get_role().role_name(&test.name).send().await.unwrap();
    assert_eq!(attached().await, 0);
    iam.delete_role().role_name(&old).send().await.unwrap();
}

#[tokio::test]
async fn a_deleted_role_still_shows_after_another_has_taken_its_name() {
    let test = Deployment::new("again");
    let (iam, name) = (&test.proxied().iam, test.existing_role("app", "ec2.amazonaws.com").await.name);
    let id = async || iam.get_role().role_name(&name).send().await.unwrap().role.unwrap().role_id;
    let first = id().await;
    test.faults(Faults { iam_reads: never(), ..Faults::calm() }).await;

    iam.delete_role().role_name(&name).send().await.unwrap();
    create_role(test.proxied(), &name, "ec2.amazonaws.com").await;

    assert_eq!(id().await, first);
    test.faults(Faults::calm()).await;
    assert_ne!(id().await, first);
}

#[tokio::test]
async fn a_new_instance_is_unknown_at_first_and_then_pending() {
    let test = Deployment::new("boot");
    let profile = test.existing_profile("web").await;
    test.faults(Faults { ec2_reads: never(), boot: never().max, ..Faults::calm() }).await;
    let launched = launch(test.proxied(), &profile.name).send().await.unwrap();
    let describe = test.proxied().ec2.describe_instances().instance_ids(launched.instances()[0].instance_id().unwrap());

    assert!(failure(describe.clone().send().await).starts_with("InvalidInstanceID.NotFound"));
    test.faults(Faults::calm()).await;
    let found = describe.send().await.unwrap();
    assert_eq!(found.reservations()[0].instances()[0].state().unwrap().name().unwrap().as_str(), "pending");
}

#[tokio::test]
async fn an_invocation_fails_once_a_plain_client_strips_or_deletes_its_role() {
    let test = Deployment::new("invoke");
    let (aws, function, role) = (test.proxied(), test.existing_function("api").await, test.name_for("api-role"));
    let invoke = aws.lambda.invoke().function_name(function.name).qualifier("live").payload(b"{}".to_vec().into());
    assert_eq!(invoke.clone().send().await.unwrap().function_error(), None);

    let policy = "arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole";
    aws.iam.detach_role_policy().role_name(&role).policy_arn(policy).send().await.unwrap();
    assert_eq!(invoke.clone().send().await.unwrap().function_error(), Some("Unhandled"));

    aws.iam.delete_role().role_name(&role).send().await.unwrap();
    assert!(failure(invoke.send().await).starts_with("AccessDeniedException"));
    let succeeded: Vec<bool> = test.calls_to("Invoke").await.iter().map(|call| call.succeeded()).collect();
    assert_eq!(succeeded, [true, false, false]);
}

#[tokio::test]
async fn an_invocation_fails_if_a_policy_is_away_for_only_part_of_it() {
    let test = Deployment::new("gap");
    let (aws, function, role) = (test.proxied(), test.existing_function("api").await, test.name_for("api-role"));
    let policy = test.existing_policy("read").await.arn;
    let invoke = aws.lambda.invoke().function_name(function.name).qualifier("live");
    let invoke = invoke.payload(br#"{"sleep": 0.5}"#.to_vec().into());
    let flicker = async {
        loop {
            aws.iam.attach_role_policy().role_name(&role).policy_arn(&policy).send().await.unwrap();
            aws.iam.detach_role_policy().role_name(&role).policy_arn(&policy).send().await.unwrap();
        }
    };
    let fails = async || invoke.clone().send().await.unwrap().function_error;

    tokio::select! {
        _ = eventually("an invocation fails", fails) => {}
        () = flicker => {}
    }

    let last = test.calls_to("Invoke").await.pop().unwrap();
    assert_eq!(last.message, Some(format!("The function's role {role} lost the policy {policy}.")));
}
