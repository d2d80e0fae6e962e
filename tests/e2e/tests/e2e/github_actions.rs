//! Runs the commands of the example workflow, with a script in place of `gh`.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use settle_e2e::{Outcome, Sandbox, repository, settle_binary};

use crate::faults::assert_says;

/// Keeps the comment and the status in files.
const GH: &str = r#"#!/bin/bash
case "$1 $2" in
  "pr comment") cp "$5" comment.md ;;
  "api repos/org/repo/statuses/abc") echo "${8#description=}" > status ;;
  "api repos/org/repo/commits/abc/status") cat status ;;
  *) exit 9 ;;
esac
"#;

async fn run_step(sandbox: &Sandbox, checkout: &Path, name: &str) -> Outcome {
    let workflow = fs::read_to_string(checkout.join("settle.yml")).unwrap();
    let (_, rest) = workflow.split_once(&format!("- name: {name}\n        run: |\n")).unwrap();
    let script: Vec<_> = rest.lines().map_while(|line| line.strip_prefix("          ")).collect();
    let programs = settle_binary().with_file_name("");
    let mut bash = sandbox.command("bash");
    bash.args(["-e", "-c", &script.join("\n")]).current_dir(checkout);
    bash.env("PATH", format!("{}:{}:{}", checkout.display(), programs.display(), std::env::var("PATH").unwrap()));
    bash.envs([("GH_REPO", "org/repo"), ("PULL_REQUEST", "7"), ("HEAD_SHA", "abc")]);
    Outcome::of(bash, b"").await
}

#[tokio::test]
async fn the_workflow_applies_the_plan_that_it_commented_and_no_other() {
    let (sandbox, checkout) = (Sandbox::private(&[]), tempfile::tempdir().unwrap());
    let checkout = checkout.path();
    let copied =
        std::process::Command::new("cp").arg("-R").arg(repository("examples/github-actions/.")).arg(checkout).status();
    assert!(copied.unwrap().success());
    fs::write(checkout.join("gh"), GH).unwrap();
    fs::set_permissions(checkout.join("gh"), fs::Permissions::from_mode(0o755)).unwrap();

    run_step(&sandbox, checkout, "Plan").await.succeeds();
    let comment = fs::read_to_string(checkout.join("comment.md")).unwrap();
    assert!(comment.starts_with("### Plan for `reports-prod`") && comment.contains("reports-us/*"), "{comment}");
    assert!(!comment.contains("warning"), "{comment}");

    let policy = checkout.join("infra/policies/read.yaml");
    let reviewed = fs::read_to_string(&policy).unwrap();
    fs::write(&policy, reviewed.replace("GetObject", "PutObject")).unwrap();
    run_step(&sandbox, checkout, "Apply").await.exits(2);
    fs::write(&policy, reviewed).unwrap();
    run_step(&sandbox, checkout, "Apply").await.succeeds();

    assert_says(&sandbox.settle(&["show", "reports-prod"], "").await.succeeds(), &["s3:GetObject", "reports-eu/*"]);
    assert_says(&sandbox.settle(&["drift", "--all"], "").await.succeeds()["items"], &["reports-prod"]);
}
