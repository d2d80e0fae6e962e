//! The provider and its module, on `provider/main.tf`.

use std::process::{Output, Stdio};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use serde_json::{Value, json};
use settle_e2e::{ActiveRule, Deployment, Effect, Outcome, Rule, Snapshot};

use super::{Terraform, Tool};
use crate::evidence::*;

with_both_tools!(
    a_role_is_created_replaced_after_its_user_has_moved_and_destroyed,
    a_plan_shows_findings_access_and_drift_and_keeps_an_arn_known_under_an_unknown_spec,
    a_failure_and_an_interrupt_roll_back_and_taint_nothing,
    a_deployment_that_exists_is_refused_until_it_is_imported,
    a_killed_apply_is_caught_up_with_and_a_new_name_replaces_the_deployment,
);

const DEPLOYMENT: &str = "module.identity.settle_deployment.this";

async fn initialized(tool: Tool, label: &str) -> (Deployment, Terraform) {
    let shop = Deployment::new(label);
    let terraform = Terraform::new(tool, &shop.sandbox, "tests/e2e/tests/e2e/terraform/provider");
    std::fs::write(terraform.dir.join("terraform.tfvars"), format!("name = {:?}\n", shop.name)).unwrap();
    terraform.shell("terraform-provider-settle install").await;
    terraform.run(&["init"]).await.succeeds();
    (shop, terraform)
}

async fn apply(terraform: &Terraform, variables: &[&str]) -> Outcome {
    terraform.run(&[&["apply", "-auto-approve"], variables].concat()).await
}

/// The planned change of each resource, by its address, and what the plan printed.
async fn plan(terraform: &Terraform, variables: &[&str]) -> (Value, String) {
    let printed = in_one_line(&terraform.run(&[&["plan", "-out=saved"], variables].concat()).await);
    let shown = terraform.run(&["show", "-json", "saved"]).await.succeeds();
    let changes = items(&shown["resource_changes"]).iter().map(|it| (text(&it["address"]), it["change"].clone()));
    (changes.collect(), printed)
}

/// Terraform wraps its messages.
fn in_one_line(outcome: &Outcome) -> String {
    [&outcome.stdout, &outcome.stderr].iter().flat_map(|text| text.split_whitespace()).collect::<Vec<_>>().join(" ")
}

/// Once `rule` has fired, signals Terraform and its provider together, as a terminal does.
async fn signal_while_applying_green(terraform: &Terraform, rule: &ActiveRule, signal: Signal) -> Output {
    let mut command = terraform.command("terraform");
    command.args(["apply", "-auto-approve", "-var=colour=green"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.process_group(0).spawn().unwrap();
    rule.wait_until_fired().await;
    killpg(Pid::from_raw(child.id().unwrap() as i32), signal).unwrap();
    child.wait_with_output().await.unwrap()
}

async fn colours(shop: &Deployment) -> Vec<&'static str> {
    let account = shop.snapshot().await;
    ["blue", "green"]
        .into_iter()
        .filter(|colour| account.contains_key(&format!("role/{}", shop.name_for(colour))))
        .collect()
}

async fn a_role_is_created_replaced_after_its_user_has_moved_and_destroyed(tool: Tool) {
    let (shop, terraform) = initialized(tool, "tf-life").await;
    apply(&terraform, &[]).await.succeeds();
    let outputs = terraform.run(&["output", "-json"]).await.succeeds();
    assert_eq!(
        outputs["roles"]["value"]["app"]["arn"],
        shop.snapshot().await[&format!("role/{}-blue", shop.name)]["arn"]
    );
    terraform.run(&["plan", "-detailed-exitcode"]).await.succeeds();

    let (changes, _) = plan(&terraform, &["-var=colour=green"]).await;
    let unknown = &changes[DEPLOYMENT]["after_unknown"];
    assert_eq!([&unknown["roles"]["app"], &unknown["generation"]], [true, true], "{unknown}");
    assert_eq!(changes[DEPLOYMENT]["after"]["roles"]["steady"], outputs["roles"]["value"]["steady"]);

    apply(&terraform, &["-var=colour=green", "-var=user_fails=true"]).await.exits(1);
    assert_eq!(colours(&shop).await, ["blue", "green"], "the user still has the old role");
    apply(&terraform, &["-var=colour=green"]).await.succeeds();
    assert_eq!(colours(&shop).await, ["green"]);

    terraform.run(&["destroy", "-auto-approve", "-var=colour=green"]).await.succeeds();
    shop.assert_back_to(&Snapshot::new()).await;
}

async fn a_plan_shows_findings_access_and_drift_and_keeps_an_arn_known_under_an_unknown_spec(tool: Tool) {
    let (shop, terraform) = initialized(tool, "tf-plan").await;
    let role = shop.name_for("blue");
    apply(&terraform, &["-var=late_description=first"]).await.succeeds();

    let (changes, _) = plan(&terraform, &["-var=late_description=second"]).await;
    assert_eq!(
        [&changes[DEPLOYMENT]["actions"], &changes["terraform_data.user"]["actions"]],
        [&json!(["update"]), &json!(["no-op"])]
    );
    terraform.run(&["apply", "saved"]).await.succeeds();
    assert_eq!(shop.snapshot().await[&format!("role/{role}")]["description"], "second");

    let (_, printed) = plan(&terraform, &["-var=late_description=second", "-var=action=sqs:ListQueue"]).await;
    assert!(printed.contains("[unknown-action]") && printed.contains("- loses sqs:ListQueues"), "{printed}");

    shop.direct().iam.delete_role_policy().role_name(&role).policy_name("own").send().await.unwrap();
    let (changes, printed) = plan(&terraform, &["-var=late_description=second"]).await;
    assert!(
        changes[DEPLOYMENT]["actions"] == json!(["update"]) && printed.contains("differs from the spec"),
        "{printed}"
    );
    terraform.run(&["apply", "saved"]).await.succeeds();
    assert!(shop.snapshot().await[&format!("role/{role}")]["inlinePolicies"]["own"].is_object());
}

async fn a_failure_and_an_interrupt_roll_back_and_taint_nothing(tool: Tool) {
    let (shop, terraform) = initialized(tool, "tf-stop").await;
    let denial = shop.rule(Rule::new(Effect::DenyByServiceControlPolicy).action("PutRolePolicy")).await;
    let failure = apply(&terraform, &[]).await;
    let said = in_one_line(&failure);
    assert!(
        said.contains("failed, and was rolled back") && said.contains("Ask the organization's administrator"),
        "{said}"
    );
    assert_eq!((failure.code, terraform.run(&["state", "list"]).await.stdout.as_str()), (1, ""));
    denial.release().await;
    apply(&terraform, &[]).await.succeeds();
    let before = shop.snapshot().await;

    let throttle = shop.rule(Rule::new(Effect::Throttle).action("PutRolePolicy")).await;
    let ended = signal_while_applying_green(&terraform, &throttle, Signal::SIGINT).await;

    let said = String::from_utf8_lossy(&ended.stderr);
    assert!(!ended.status.success() && said.contains("was cancelled, and rolled back"), "{said}");
    assert_eq!(shop.snapshot().await, before);
    terraform.run(&["plan", "-detailed-exitcode"]).await.succeeds();
}

async fn a_deployment_that_exists_is_refused_until_it_is_imported(tool: Tool) {
    let (shop, terraform) = initialized(tool, "tf-import").await;
    given(&shop, "roles: {app: {name: $NAME-blue, trust: [lambda.amazonaws.com]}}\noptions: {settle: 0}").await;
    let id = shop.snapshot().await[&format!("role/{}-blue", shop.name)]["id"].clone();
    assert!(in_one_line(&apply(&terraform, &[]).await).contains("exists already"));

    terraform.run(&["import", DEPLOYMENT, &shop.name]).await.succeeds();
    apply(&terraform, &[]).await.succeeds();

    assert_eq!(shop.snapshot().await[&format!("role/{}-blue", shop.name)]["id"], id);
    terraform.run(&["plan", "-detailed-exitcode"]).await.succeeds();
    assert!(in_one_line(&apply(&terraform, &["-replace", DEPLOYMENT]).await).contains("exists already"));
    assert_eq!(colours(&shop).await, ["blue"]);
}

async fn a_killed_apply_is_caught_up_with_and_a_new_name_replaces_the_deployment(tool: Tool) {
    let (shop, terraform) = initialized(tool, "tf-kill").await;
    apply(&terraform, &[]).await.succeeds();
    let throttle = shop.rule(Rule::new(Effect::Throttle).action("PutRolePolicy")).await;
    signal_while_applying_green(&terraform, &throttle, Signal::SIGKILL).await;
    throttle.release().await;

    apply(&terraform, &["-var=colour=green"]).await.succeeds();
    assert_eq!(colours(&shop).await, ["green"]);

    let renamed = shop.child("two");
    apply(&terraform, &[&format!("-var=name={}", renamed.name)]).await.succeeds();
    assert_eq!((colours(&shop).await, colours(&renamed).await), (vec![], vec!["blue"]));
}
