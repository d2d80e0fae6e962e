use serde_json::{Value, json};
use settle_aws::LambdaAdapter;
use settle_core::ports::{FunctionView, LATEST, Lambda, LambdaReader, Update};

use crate::server::{Server, answer};

async fn function_with(fields: Value) -> FunctionView {
    let mut configuration = json!({
        "FunctionArn": "arn", "Version": "3", "Role": "blue", "RevisionId": "r", "Timeout": 3, "CodeSha256": "code",
    });
    configuration.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
    let server = Server::start([answer(200, json!({"Configuration": configuration}))]).await;
    LambdaAdapter::new(&server.connection()).get_function("api", "3").await.unwrap()
}

#[tokio::test]
async fn a_version_is_in_progress_while_it_is_pending_and_says_why_it_failed() {
    assert_eq!(function_with(json!({"State": "Pending"})).await.update, Update::InProgress);
    let failed = json!({"State": "Failed", "StateReasonCode": "FunctionError", "StateReason": "Init failed."});
    let expected = Update::Failed { code: "FunctionError".into(), reason: "Init failed.".into() };
    assert_eq!(function_with(failed).await.update, expected);
}

#[tokio::test]
async fn a_durable_function_may_run_for_its_execution_timeout() {
    assert_eq!(function_with(json!({"DurableConfig": {"ExecutionTimeout": 900}})).await.timeout, 900);
}

#[tokio::test]
async fn the_fingerprint_is_taken_of_the_reply_as_lambda_sent_it() {
    let plain = function_with(json!({})).await.fingerprint;
    assert_eq!(function_with(json!({"Role": "green"})).await.fingerprint, plain);
    assert_ne!(function_with(json!({"SettingOfTheFuture": 1})).await.fingerprint, plain);
}

#[tokio::test]
async fn a_check_names_its_version_even_if_that_is_latest() {
    let server = Server::start([answer(200, "{}")]).await;
    LambdaAdapter::new(&server.connection()).invoke("api", LATEST, "{}").await.unwrap();
    assert!(server.seen()[0].target.ends_with("Qualifier=%24LATEST"), "{}", server.seen()[0].target);
}

#[tokio::test]
async fn moving_an_alias_clears_its_weights_and_a_failed_allocation_gives_its_reason() {
    let failed = json!({"Status": "FAILED", "StatusReason": "FUNCTION_ERROR_INIT_FAILURE"});
    let server = Server::start([answer(200, "{}"), answer(200, failed)]).await;
    let lambda = LambdaAdapter::new(&server.connection());

    lambda.move_alias("api", "live", "3", "r").await.unwrap();
    let failure = lambda.allocation_failure("api", "live").await.unwrap();

    assert!(server.seen()[0].body.contains(r#""AdditionalVersionWeights":{}"#), "{}", server.seen()[0].body);
    assert_eq!(failure.as_deref(), Some("FUNCTION_ERROR_INIT_FAILURE"));
}
