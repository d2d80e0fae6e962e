//! A binary that is started under the wrong name says so, and does not serve.

use std::process::Command;

use serde_json::Value;

/// The message that the EC2 worker logs as it fails.
fn refusal(function_name: &str) -> String {
    let mut worker = Command::new(env!("CARGO_BIN_EXE_settle-fn-ec2"));
    let output = worker.env_clear().env("AWS_LAMBDA_FUNCTION_NAME", function_name).output().unwrap();
    assert!(!output.status.success());
    let line: Value = serde_json::from_slice(&output.stdout).unwrap();
    line["message"].as_str().unwrap().to_owned()
}

#[test]
fn a_function_of_another_program_is_refused_with_the_names_that_would_do() {
    let message = refusal("settle-fn-create-role");
    assert!(message.contains(r#"settle-fn-ec2 has no function "create-role"; it has launch-instance, "#), "{message}");
}

#[test]
fn a_name_that_is_not_the_templates_is_refused() {
    let message = refusal("renamed");
    assert!(message.contains(r#""renamed", and not STACK-fn-NAME"#), "{message}");
}

#[test]
fn the_log_escapes_what_could_control_a_terminal_and_is_still_json() {
    let name = "a\u{9b}2J\u{202e}\u{1b}é";
    let mut worker = Command::new(env!("CARGO_BIN_EXE_settle-fn-ec2"));
    let log = worker.env_clear().env("AWS_LAMBDA_FUNCTION_NAME", name).output().unwrap().stdout;
    let log = String::from_utf8(log).unwrap();
    assert!(!log.contains(['\u{9b}', '\u{202e}', '\u{1b}']), "{log:?}");
    assert_eq!(serde_json::from_str::<Value>(&log).unwrap()["function"], name);
}
