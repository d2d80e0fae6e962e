//! Replacing a function's role while it serves.

use std::cell::Cell;
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use settle_e2e::{ActiveRule, AwsError, Deployment, Effect, Faults, Rule, quick};

use crate::evidence::*;

/// Long enough that an invocation on a busy machine does not meet it.
const TIMEOUT_SECONDS: i32 = 15;

/// The function `$NAME-api`, whose alias `live` is on version 2.
async fn api(test: &Deployment) -> String {
    let (lambda, name) = (&test.direct().lambda, test.existing_function("api").await.name);
    lambda.update_function_configuration().function_name(&name).timeout(TIMEOUT_SECONDS).send().await.unwrap();
    test.wait_for_function(&name).await;
    let version = lambda.publish_version().function_name(&name).send().await.unwrap().version;
    lambda.update_alias().function_name(&name).name("live").set_function_version(version).send().await.unwrap();
    name
}

fn spec(test: &Deployment, colour: &str) -> String {
    quick(&test.example(&format!("function-role-{colour}")))
}

/// A deployment whose function is on the blue role, and that run.
async fn on_blue(label: &str) -> (Deployment, Value) {
    let test = Deployment::new(label);
    api(&test).await;
    let run = given(&test, &spec(&test, "blue")).await;
    (test, run)
}

/// Two clients invoke the alias without a pause until `work` ends. Gives its result and their failures.
async fn under_traffic<T>(test: &Deployment, work: impl Future<Output = T>) -> (T, Vec<String>) {
    let is_over = Cell::new(false);
    let client = async |seconds: f64| {
        let invoke = test.proxied().lambda.invoke().function_name(test.name_for("api")).qualifier("live");
        let invoke = invoke.payload(json!({"sleep": seconds}).to_string().into_bytes().into());
        loop {
            let is_last = is_over.get();
            // The log has the outcome.
            drop(invoke.clone().send().await);
            if is_last {
                break;
            }
        }
    };
    let work = async {
        let result = work.await;
        is_over.set(true);
        result
    };
    let (result, ..) = tokio::join!(work, client(0.3), client(2.0));
    let invocations = test.calls_to("Invoke").await;
    assert!(invocations.len() >= 4);
    let failures = invocations.into_iter().filter(|call| !call.succeeded());
    (result, failures.map(|call| call.message.unwrap_or_default()).collect())
}

#[tokio::test]
async fn no_invocation_fails_while_the_role_goes_from_blue_to_green() {
    let test = Deployment::new("orders");
    let name = api(&test).await;
    test.faults(Faults::typical()).await;

    let ((blue, green), failures) = under_traffic(&test, async {
        let blue = test.apply(&test.example("function-role-blue")).await.succeeds();
        (blue, test.apply(&test.example("function-role-green")).await.succeeds())
    })
    .await;

    assert_eq!(failures, [""; 0]);
    let (account, role) = (test.snapshot().await, arn_of(&green, "roles", "worker"));
    assert_eq!(account[&format!("function/{name}")], json!({"role": role, "aliases": {"live": role}}));
    assert!(!account.contains_key(&format!("role/{}", name_of(&blue, "roles", "worker"))));
    assert!(account.contains_key(&format!("role/{name}-role")), "its first role is not ours to delete");
    let writes = test.writes().await;
    let second_run = &writes[writes.iter().rposition(|call| call.action == "CreateRole").unwrap()..];
    assert!(gap_ms(second_run, "AttachRolePolicy", "UpdateFunctionConfiguration") >= 8000, "the default of `settle`");
    assert_in_order(second_run, &["UpdateFunctionConfiguration", "PublishVersion", "UpdateAlias"]);
    assert!(gap_ms(second_run, "UpdateAlias", "DetachRolePolicy") >= i64::from(TIMEOUT_SECONDS) * 1000, "the drain");
    assert_in_order(second_run, &["DetachRolePolicy", "DeleteRole"]);
    assert!(history(&test).await.contains("Drain"), "the state machine does the waiting");
}

#[tokio::test]
async fn the_same_traffic_fails_when_a_plain_client_deletes_the_old_role_first() {
    let (test, blue) = on_blue("naive").await;
    let (iam, role) = (&test.proxied().iam, name_of(&blue, "roles", "worker"));
    let policy = "arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole";

    let ((), failures) = under_traffic(&test, async {
        iam.detach_role_policy().role_name(role).policy_arn(policy).send().await.unwrap();
        iam.delete_role().role_name(role).send().await.unwrap();
    })
    .await;

    assert!(failures.iter().any(|failure| failure.contains("cannot be assumed by Lambda")), "{failures:?}");
}

fn on_switch(effect: Effect) -> Rule {
    Rule::new(effect).action("UpdateFunctionConfiguration")
}

#[tokio::test]
async fn a_switch_outlasts_a_role_that_lambda_cannot_use_yet_and_an_update_in_progress() {
    let test = Deployment::new("patient");
    api(&test).await;
    let unseen = "The provided execution role does not have permissions to call SendMessage on SQS";
    let busy = "The operation cannot be performed at this time. An update is in progress for resource: api";
    let errors = [
        AwsError::new(400, "InvalidParameterValueException", unseen),
        AwsError::new(409, "ResourceConflictException", busy),
    ];
    let rules = join_all(errors.map(|error| test.rule(on_switch(Effect::Error(error)).times(1)))).await;
    let slow_update = Faults { lambda_update: Duration::from_secs(2), ..Faults::calm() };
    test.faults(Faults { lambda_role: never(), ..slow_update.clone() }).await;
    let sender =
        "inlinePolicies: {dead-letters: {Statement: {Effect: Allow, Action: 'sqs:SendMessage', Resource: '*'}}}";
    let checked = ("aliases: [live]", "aliases: [live], check: {payload: {ping: true}}");

    test.start(&edited(&spec(&test, "blue"), &[("    trust", &format!("    {sender}\n    trust")), checked])).await;
    refusal(&test, "UpdateFunctionConfiguration", "cannot be assumed by Lambda").await;
    test.faults(slow_update).await;

    let run = test.finish().await.succeeds();
    assert_eq!(join_all(rules.iter().map(ActiveRule::fired)).await, [1, 1]);
    let calls = test.calls().await;
    assert_in_order(&calls, &["UpdateFunctionConfiguration", "PublishVersion", "Invoke", "UpdateAlias"]);
    assert_eq!(test.calls_to("PublishVersion").await.len(), 1, "it waits for LastUpdateStatus first");
    assert_eq!(done(&calls, "Invoke")[0].parameter("Qualifier"), Some("3"));
    assert_eq!(only(&test.snapshot().await, "function")["aliases"]["live"], arn_of(&run, "roles", "worker"));
}

#[tokio::test]
async fn a_switch_that_fails_for_good_leaves_the_function_on_the_old_role_and_the_new_one_gone() {
    let fail = async |(effect, kind): (Effect, &str)| {
        let (test, _) = on_blue("noswitch").await;
        let before = test.snapshot().await;
        let rule = test.rule(on_switch(effect).containing("green")).await;

        let run = test.apply(&spec(&test, "green")).await.exits(1);

        assert_eq!([&run["error"]["kind"], &run["error"]["resource"]], [kind, "functions.api"], "{run:#}");
        match kind {
            "denied" => assert_denial_ended_it_soon(rule.fired().await),
            _ => assert_eq!(rule.fired().await, 1, "a permanent error is not retried"),
        }
        assert_in_order(&test.calls().await, &["CreateRole", "DeleteRole"]);
        assert_eq!(test.snapshot().await, before);
    };
    join_all([(Effect::Deny, "denied"), (Effect::FailUpdate("InvalidSubnet".into()), "invalid")].map(fail)).await;
}

#[tokio::test]
async fn a_failing_check_moves_no_alias_and_its_callers_notice_nothing() {
    let (test, _) = on_blue("check").await;
    let before = test.snapshot().await;
    let green = edited(&spec(&test, "green"), &[("[live]", "[live], check: {payload: {fail: true}}")]);

    let (run, failures) = under_traffic(&test, test.apply(&green)).await;

    assert_mentions(&run.exits(1)["error"]["message"], "asked to fail");
    assert_eq!(failures.len(), 1, "only the check fails: {failures:?}");
    assert!(test.calls_to("UpdateAlias").await.is_empty());
    assert_eq!(done(&test.calls().await, "UpdateFunctionConfiguration").len(), 2, "there and back");
    assert_eq!(test.snapshot().await, before);
}

#[tokio::test]
async fn an_alias_that_is_weighted_or_whose_code_differs_from_latest_is_refused() {
    let test = Deployment::new("alias");
    let (lambda, name) = (&test.direct().lambda, api(&test).await);

    test.change_function_code(&name).await;
    assert_mentions(&refused(&test, &spec(&test, "blue"), "conflict").await["message"], "differs from $LATEST");

    let version = lambda.publish_version().function_name(&name).send().await.unwrap().version.unwrap();
    let canary = aws_sdk_lambda::types::AliasRoutingConfiguration::builder().additional_version_weights("2", 0.9);
    let shift = lambda.update_alias().function_name(&name).name("live").function_version(version);
    shift.routing_config(canary.build()).send().await.unwrap();
    assert_mentions(&refused(&test, &spec(&test, "blue"), "conflict").await["message"], "is weighted");
}

#[tokio::test]
async fn somebody_elses_update_in_mid_switch_survives_and_is_not_shipped() {
    let race = async |(aliases, exit): (&str, i32)| {
        let test = Deployment::new("race");
        let (lambda, name) = (&test.direct().lambda, api(&test).await);
        let before = test.snapshot().await;
        let held = test.rule(on_switch(Effect::Hold).times(1)).await;

        test.start(&edited(&spec(&test, "blue"), &[("[live]", aliases)])).await;
        held.wait_until_fired().await;
        lambda.update_function_configuration().function_name(&name).memory_size(512).send().await.unwrap();
        test.wait_for_function(&name).await;
        held.release().await;

        let run = test.finish().await.exits(exit);
        assert_eq!(test.calls_to("UpdateFunctionConfiguration").await[0].status, 412, "it named the revision");
        let latest = lambda.get_function_configuration().function_name(&name).send().await.unwrap();
        assert_eq!(latest.memory_size(), Some(512));
        if exit == 0 {
            assert_eq!(latest.role(), Some(arn_of(&run, "roles", "worker")));
        } else {
            assert_eq!(run["error"]["kind"], "conflict");
            assert!(test.calls_to("PublishVersion").await.is_empty());
            assert_eq!(test.snapshot().await, before);
        }
    };
    join_all([("[]", 0), ("[live]", 1)].map(race)).await;
}

#[tokio::test]
async fn removing_the_entry_puts_the_first_role_back() {
    let test = Deployment::new("putback");
    api(&test).await;
    let before = test.snapshot().await;
    given(&test, &spec(&test, "blue")).await;
    given(&test, &spec(&test, "green")).await;

    let run = test.apply(&edited(&spec(&test, "green"), &[("functions:", "x-functions:")])).await.succeeds();

    let mut account = test.snapshot().await;
    assert!(account.remove(&format!("role/{}", name_of(&run, "roles", "worker"))).is_some());
    assert_eq!(account, before);
}

#[tokio::test]
async fn an_old_role_is_kept_with_a_warning_until_an_unlisted_alias_leaves_it() {
    let (test, blue) = on_blue("unlisted").await;
    let (lambda, name) = (&test.direct().lambda, test.name_for("api"));
    lambda.create_alias().function_name(&name).name("pinned").function_version("3").send().await.unwrap();
    let old_role = format!("role/{}", name_of(&blue, "roles", "worker"));
    let before = test.snapshot().await;

    let green = test.apply(&spec(&test, "green")).await.succeeds();

    assert_mentions(&green["warnings"], "the alias pinned");
    let account = test.snapshot().await;
    let roles = json!({"live": arn_of(&green, "roles", "worker"), "pinned": arn_of(&blue, "roles", "worker")});
    assert_eq!(only(&account, "function")["aliases"], roles);
    assert_eq!(account[&old_role], before[&old_role]);

    lambda.delete_alias().function_name(&name).name("pinned").send().await.unwrap();
    let again = test.apply(&spec(&test, "green")).await.succeeds();
    assert_mentions(&again["warnings"], &format!("{name}:3"));
    assert!(!test.snapshot().await.contains_key(&old_role));
}

#[tokio::test]
async fn an_alias_that_takes_up_the_old_role_after_the_plan_keeps_it_whole() {
    let (test, blue) = on_blue("lastlook").await;
    let old_role = format!("role/{}", name_of(&blue, "roles", "worker"));
    let before = test.snapshot().await;
    test.faults(Faults { lambda_role: never(), ..Faults::calm() }).await;

    test.start(&spec(&test, "green")).await;
    refusal(&test, "UpdateFunctionConfiguration", "cannot be assumed by Lambda").await;
    let pin = test.direct().lambda.create_alias().function_name(test.name_for("api")).name("pinned");
    pin.function_version("3").send().await.unwrap();
    test.faults(Faults::calm()).await;

    assert_mentions(&test.finish().await.succeeds()["warnings"], "the alias pinned");
    assert_eq!(test.snapshot().await[&old_role], before[&old_role]);
}
