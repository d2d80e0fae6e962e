//! Scripted faults do what the other tests rely on.

use std::time::Duration;

use aws_sdk_iam::operation::create_user::builders::CreateUserFluentBuilder;
use settle_e2e::{Deployment, Effect, Rule, eventually, failure};

use crate::proxy_bites::launch;

fn create_user(test: &Deployment, suffix: &str) -> CreateUserFluentBuilder {
    test.proxied().iam.create_user().user_name(test.name_for(suffix))
}

async fn has_user(test: &Deployment, suffix: &str) -> bool {
    test.direct().iam.get_user().user_name(test.name_for(suffix)).send().await.is_ok()
}

#[tokio::test]
async fn a_lost_reply_takes_effect_a_dropped_call_does_not_and_a_late_one_does_later() {
    let test = Deployment::new("silent");
    let late = Effect::LandLate(Duration::from_millis(300));
    for (suffix, effect) in [("lost", Effect::LoseReply), ("dropped", Effect::Drop), ("late", late)] {
        let rule = test.rule(Rule::new(effect).containing(suffix)).await;
        assert_eq!(failure(create_user(&test, suffix).send().await), "unanswered");
        assert_eq!(rule.fired().await, 1);
    }

    eventually("the late call lands", async || (test.writes().await.len() == 3).then_some(())).await;
    assert!(has_user(&test, "lost").await && has_user(&test, "late").await && !has_user(&test, "dropped").await);
    assert!(test.writes().await.iter().all(|call| call.unanswered && call.caller == "test"));
}

#[tokio::test]
async fn a_held_call_waits_for_its_release() {
    let test = Deployment::new("held");
    let hold = test.rule(Rule::new(Effect::Hold).action("CreateUser")).await;
    let call = tokio::spawn(create_user(&test, "user").send());

    hold.wait_until_fired().await;
    assert!(!has_user(&test, "user").await);
    hold.release().await;
    call.await.unwrap().unwrap();
    assert!(has_user(&test, "user").await);
}

#[tokio::test]
async fn a_denial_comes_in_each_services_own_form_and_spares_other_tests() {
    let (test, other) = (Deployment::new("denied"), Deployment::new("spared"));
    let (aws, name) = (test.proxied(), &test.name);
    test.rule(Rule::new(Effect::Deny)).await;

    let refusals = [
        (failure(create_user(&test, "user").send().await), "AccessDenied:", "iam:CreateUser"),
        (failure(launch(aws, name).send().await), "UnauthorizedOperation:", "ec2:RunInstances"),
        (failure(aws.s3.get_bucket_policy().bucket(name).send().await), "AccessDenied:", "s3:GetBucketPolicy"),
        (failure(aws.lambda.get_function().function_name(name).send().await), "AccessDeniedException:", "lambda:Get"),
    ];
    for (refusal, code, action) in refusals {
        assert!(refusal.starts_with(code) && refusal.contains(action), "{refusal}");
    }
    create_user(&other, "user").send().await.unwrap();
}

#[tokio::test]
async fn a_rule_for_a_name_covers_the_instances_launched_under_it() {
    let test = Deployment::new("origin");
    let profile = test.existing_profile("web").await;
    test.rule(Rule::new(Effect::LaunchWithoutProfile).action("RunInstances")).await;
    test.rule(Rule::new(Effect::Throttle).action("TerminateInstances")).await;

    let launched = launch(test.proxied(), &profile.name).send().await.unwrap();
    let instance = &launched.instances()[0];
    assert_eq!(instance.iam_instance_profile(), None);
    let terminate = test.proxied().ec2.terminate_instances().instance_ids(instance.instance_id().unwrap());
    assert!(failure(terminate.send().await).starts_with("RequestLimitExceeded"));
}

#[tokio::test]
async fn an_update_can_be_accepted_and_then_fail() {
    let test = Deployment::new("failing");
    let (lambda, name) = (&test.proxied().lambda, test.existing_function("api").await.name);
    test.rule(Rule::new(Effect::FailUpdate("EniLimitExceeded".into())).writes_only()).await;

    lambda.update_function_configuration().function_name(&name).timeout(9).send().await.unwrap();

    let seen = lambda.get_function_configuration().function_name(&name).send().await.unwrap();
    assert_eq!((seen.last_update_status().unwrap().as_str(), seen.timeout()), ("Failed", Some(3)));
}
