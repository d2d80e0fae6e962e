//! Every spec in `examples/`, applied from its file as it is.

use std::{collections::BTreeSet, env};

use futures::future::join_all;
use serde_json::json;
use settle_e2e::{ACCOUNT, Deployment, Outcome, Sandbox, Snapshot, quick, repository, settle_binary, trust};
use tokio::process::Command;

use crate::evidence::*;

/// A deployment, the files that are applied to it in turn, and words that only they put in the account.
const EXAMPLES: [(&str, &[&str], &str); 18] = [
    ("reporting", &["adopt"], "AWSLambdaBasicExecutionRole"),
    ("old-fleet", &["associations"], "instance-profile/settle/"),
    ("legacy-logs", &["attachments"], "log-group:/legacy-app:*"),
    ("bastion", &["bastion-ssm"], "running"),
    ("asset-reader", &["bucket-grant"], "role/settle/"),
    ("metrics", &["drift-repair"], "cloudwatch:PutMetricData"),
    ("checkout-task", &["ecs-task-role"], "table/checkout"),
    ("eight-policies", &["eight-policies"], "kms:ListAliases"),
    ("orders-pods", &["eks-pod-role"], "sts:TagSession"),
    ("orders", &["function-role-blue", "function-role-green"], "/orders-green-"),
    ("site-deploy", &["github-actions-deploy"], "repo:example-org/site:ref:refs/heads/main"),
    ("tenant-acme", &["tenant-onboarding"], "tenant-data/acme/*"),
    ("web-fleet", &["web-fleet"], "shop-secrets/web/*"),
    ("storefront", &["ecs-service"], r#""taskRole":"arn:aws:iam::123456789012:role/settle/"#),
    ("render", &["auto-scaling-group"], r#""profile":"arn:aws:iam::123456789012:instance-profile/settle/"#),
    ("mailer", &["queue-grant"], "sqs:ReceiveMessage"),
    ("billing", &["topic-grant"], r#""Sid":"Settle"#),
    ("archive", &["key-grant"], "GenerateDataKey"),
];

const GITHUB: &str = "token.actions.githubusercontent.com";
const CLUSTER: &str = "oidc.eks.eu-west-1.amazonaws.com/id/CLUSTERID";

fn provider(issuer: &str) -> String {
    format!("arn:aws:iam::{ACCOUNT}:oidc-provider/{issuer}")
}

/// An installation that allows one identity provider, which exists, and some of its subjects.
async fn trusting(issuer: &str, subjects: &str) -> Sandbox {
    let allowed = [format!("AllowedPrincipals={}", provider(issuer)), format!("AllowedOidcSubjects={subjects}")];
    let sandbox = Sandbox::private(&["--parameter", &allowed[0], "--parameter", &allowed[1]]);
    let create = sandbox.direct.iam.create_open_id_connect_provider().url(format!("https://{issuer}"));
    create.client_id_list("sts.amazonaws.com").send().await.unwrap();
    sandbox
}

#[test]
fn no_example_is_left_out() {
    let paths = std::fs::read_dir(repository("examples")).unwrap().map(|entry| entry.unwrap().file_name());
    let files: BTreeSet<_> = paths.filter_map(|name| Some(name.to_str()?.strip_suffix(".yaml")?.to_owned())).collect();
    assert_eq!(files, EXAMPLES.iter().flat_map(|(_, stems, _)| *stems).map(|stem| stem.to_string()).collect());
}

#[tokio::test]
async fn every_example_applies_leaves_an_empty_plan_and_can_be_destroyed() {
    let sandbox = trusting(GITHUB, "repo:example-org/*").await;
    let instance = format!("instance={}", make_what_must_exist_first(&sandbox).await);
    let key = format!("key={}", sandbox.deployment_named("archive").existing_key("records").await);
    let whole_account = sandbox.deployment_named("");
    let before = whole_account.snapshot().await;
    // As it is, this example waits five minutes for KMS.
    let scratch = tempfile::tempdir().unwrap();
    let hurried_key_grant = scratch.path().join("key-grant.yaml");
    let text = std::fs::read_to_string(repository("examples/key-grant.yaml")).unwrap();
    std::fs::write(&hurried_key_grant, quick(&text)).unwrap();

    let apply = async |(name, stems, words): (&str, &[&str], &str)| {
        for stem in stems {
            let file = repository(&format!("examples/{stem}.yaml"));
            let spec = match *stem {
                "associations" => vec![file.to_str().unwrap(), "--var", &instance],
                "key-grant" => vec![hurried_key_grant.to_str().unwrap(), "--var", &key],
                _ => vec![file.to_str().unwrap()],
            };
            let run = sandbox.settle(&[&["apply", "--yes"], &spec[..]].concat(), "").await.succeeds();
            assert_eq!(run["deployment"], name);
            sandbox.settle(&[&["plan", "--detailed-exitcode"], &spec[..]].concat(), "").await.succeeds();
        }
        assert_mentions(&json!(sandbox.deployment_named(name).snapshot().await), words);
    };
    join_all(EXAMPLES.map(apply)).await;
    assert_mentions(&whole_account.snapshot().await["bucket/shop-assets"], "shop-assets/public/");
    join_all(EXAMPLES.map(async |(name, ..)| sandbox.deployment_named(name).destroy().await.succeeds())).await;

    let but_the_retained = |mut account: Snapshot| account.remove("role/reporting").map(|_| account).unwrap();
    assert_eq!(but_the_retained(whole_account.snapshot().await), but_the_retained(before));
}

/// Gives the id of the instance.
async fn make_what_must_exist_first(sandbox: &Sandbox) -> String {
    let reporting = sandbox.direct.iam.create_role().role_name("reporting");
    reporting.assume_role_policy_document(trust("lambda.amazonaws.com")).send().await.unwrap();
    let legacy = sandbox.deployment_named("legacy");
    tokio::join!(
        legacy.existing_role("app", "ec2.amazonaws.com"),
        legacy.existing_user("batch"),
        legacy.existing_group("operators")
    );
    sandbox.deployment_named("shop").existing_bucket("assets").await;
    sandbox.deployment_named("orders").existing_function("api").await;
    sandbox.deployment_named("storefront").existing_service("web", json!({})).await;
    let render = sandbox.deployment_named("render");
    render.existing_scaling_group("workers", &render.existing_launch_template("workers", None).await, "1").await;
    sandbox.deployment_named("mailer").existing_queue("outbox", &json!(null)).await;
    sandbox.deployment_named("billing").existing_topic("events", &json!(null)).await;
    sandbox.deployment_named("old").existing_instance("fleet", None).await
}

#[tokio::test]
async fn the_demo_ends_with_five_running_instances() {
    let inherited = env::var_os("PATH").unwrap();
    let path = env::join_paths([settle_binary().with_file_name("")].into_iter().chain(env::split_paths(&inherited)));
    let mut demo = Command::new(repository("examples/demo.sh"));
    demo.env("PATH", path.unwrap());

    let outcome = Outcome::of(demo, b"").await;

    let running = outcome.stdout.lines().filter(|line| line.contains("  running  ") && line.contains("web-fleet-web-"));
    assert_eq!((outcome.code, running.count()), (0, 5), "{outcome:?}");
}

#[tokio::test]
async fn the_eks_example_also_applies_with_the_trust_that_its_comment_gives_for_irsa() {
    let test = trusting(CLUSTER, "system:serviceaccount:orders:*").await.deployment("irsa");
    let example = test.example("eks-pod-role");
    let irsa: Vec<_> = example.lines().filter_map(|line| line.strip_prefix("#   ")).collect();

    let spec = edited(&example, &[("trust: [pods.eks.amazonaws.com]", &irsa.join("\n    "))]);
    test.apply(&quick(&spec)).await.succeeds();

    let account = test.snapshot().await;
    let statement = &only(&account, "role")["trust"]["Statement"][0];
    assert_eq!(statement["Principal"]["Federated"], provider(CLUSTER));
    assert_mentions(&statement["Condition"], "system:serviceaccount:orders:worker");
}

#[tokio::test]
async fn the_github_example_names_the_parameter_that_it_needs() {
    let test = Deployment::new("github");

    let refusal = test.apply(&test.example("github-actions-deploy")).await.exits(2);

    assert_mentions(&refusal["error"], "AllowedPrincipals");
    assert_no_writes(&test).await;
}
