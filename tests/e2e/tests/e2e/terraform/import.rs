//! `settle import`, from the state that the real tools write for `roles/`, and from the account.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::{Value, json};
use settle_e2e::{Deployment, Snapshot};

use super::{Terraform, Tool};
use crate::evidence::*;

with_both_tools!(terraform_lets_go_and_the_apply_changes_only_tags_and_boundaries);

async fn import(shop: &Deployment, what: &[&str], input: &str, out: &Path) -> Value {
    let place = ["--name", &shop.name, "--out", out.to_str().unwrap()];
    shop.sandbox.settle(&[&["import"], what, &place].concat(), input).await.succeeds()
}

/// Applies the imported spec, and checks that it wrote only tags and boundaries, and leaves an empty plan.
async fn assert_adopts(shop: &Deployment, imported: &Value) {
    let spec = text(&imported["spec"]);
    fs::write(spec, fs::read_to_string(spec).unwrap() + "options: {settle: 0}\n").unwrap();
    let before = shop.snapshot().await;
    shop.forget_calls().await;
    shop.sandbox.settle(&["apply", "--yes", spec], "").await.succeeds();

    // A run repeats each attachment in case its read was stale. The snapshot shows that this changes nothing.
    let writes = shop.writes().await.into_iter().map(|call| call.action);
    let writes: BTreeSet<_> = writes.filter(|action| !action.starts_with("Attach")).collect();
    assert_eq!(Vec::from_iter(writes), ["PutRolePermissionsBoundary", "TagInstanceProfile", "TagPolicy", "TagRole"]);
    assert_eq!(without_our_marks(shop.snapshot().await), without_our_marks(before));
    shop.sandbox.settle(&["plan", "--detailed-exitcode", spec], "").await.succeeds();
}

fn without_our_marks(mut account: Snapshot) -> Snapshot {
    for thing in account.values_mut() {
        thing["boundary"].take();
        thing["tags"].as_object_mut().into_iter().for_each(|tags| tags.retain(|key, _| !key.starts_with("settle:")));
    }
    account
}

async fn terraform_lets_go_and_the_apply_changes_only_tags_and_boundaries(tool: Tool) {
    let shop = Deployment::new("tf-roles");
    let terraform = Terraform::new(tool, &shop.sandbox, "tests/e2e/tests/e2e/terraform/roles");
    let (dir, [from_file, from_show]) = (&terraform.dir, ["file", "show"].map(|name| terraform.root.path().join(name)));
    fs::write(dir.join("terraform.tfvars"), format!("name = {:?}\n", shop.name)).unwrap();
    terraform.run(&["init"]).await.succeeds();
    terraform.run(&["apply", "-auto-approve"]).await.succeeds();
    let before = shop.snapshot().await;

    let imported = import(&shop, &["terraform", dir.join("terraform.tfstate").to_str().unwrap()], "", &from_file).await;
    let shown = import(&shop, &["terraform", "-"], &terraform.run(&["show", "-json"]).await.stdout, &from_show).await;

    assert_eq!(terraform.shell("diff -r file show; grep -r hunter2 file || true").await, "");
    assert_eq!([&imported["imported"], &imported["skipped"]], [&shown["imported"], &shown["skipped"]]);
    let skipped: Vec<_> = items(&imported["skipped"]).iter().map(|it| &it["address"]).collect();
    assert_eq!(skipped, ["aws_iam_role.secret", "aws_iam_user.ci"]);
    assert_eq!((items(&imported["imported"]).len(), items(&imported["parameters"]["Adoptable"]).len()), (13, 6));
    assert_mentions(&imported["parameters"]["AttachableTargets"], ":user/robots/");

    fs::copy(from_file.join("removed.tf"), dir.join("leaves.tf")).unwrap();
    let forgetting = terraform.run(&["apply", "-auto-approve"]).await;
    assert!(forgetting.stdout.contains("0 to change, 0 to destroy"), "{forgetting:?}");
    assert_eq!(shop.snapshot().await, before);
    assert_adopts(&shop, &imported).await;
}

#[tokio::test]
async fn live_roles_come_with_their_profiles_and_with_the_policies_that_nothing_else_uses() {
    let shop = Deployment::new("live");
    let (iam, out) = (&shop.direct().iam, tempfile::tempdir().unwrap());
    let (role, user) = (shop.existing_profile("web").await.name, shop.existing_user("ci").await.name);
    let (own, shared) = (shop.existing_policy("own").await.arn, shop.existing_policy("shared").await.arn);
    for policy in [&own, &shared, "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"] {
        iam.attach_role_policy().role_name(&role).policy_arn(policy).send().await.unwrap();
    }
    iam.attach_user_policy().user_name(user).policy_arn(&shared).send().await.unwrap();

    let imported = import(&shop, &["role", &role], "", out.path()).await;

    assert_no_writes(&shop).await;
    assert_eq!((items(&imported["imported"]).len(), &imported["skipped"][0]["address"]), (3, &json!(shared)));
    let again = ["import", "role", &role, "--name", &shop.name, "--out", out.path().to_str().unwrap()];
    assert_mentions(&shop.sandbox.settle(&again, "").await.exits(2)["error"], "exists already");
    assert_adopts(&shop, &imported).await;
}

#[tokio::test]
async fn the_import_says_what_the_boundary_would_take_and_the_apply_then_refuses() {
    let shop = Deployment::new("admin");
    let (role, out) = (shop.existing_role("ops", "ec2.amazonaws.com").await.name, tempfile::tempdir().unwrap());
    let document =
        json!({"Version": "2012-10-17", "Statement": {"Effect": "Allow", "Action": "iam:CreateUser", "Resource": "*"}});
    let put = shop.direct().iam.put_role_policy().role_name(&role).policy_name("users");
    put.policy_document(document.to_string()).send().await.unwrap();

    let imported = import(&shop, &["role", &role], "", out.path()).await;

    assert_mentions(&imported["boundary"][0]["loses"], "iam:CreateUser");
    let refusal = shop.sandbox.settle(&["apply", "--yes", text(&imported["spec"])], "").await.exits(2);
    assert_mentions(&refusal["error"], "iam:CreateUser");
}
