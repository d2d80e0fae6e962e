//! The rows of the change table for policies, roles and profiles.

use serde_json::json;
use settle_e2e::{Deployment, Effect, READ_POLICY, Rule, quick};

use crate::evidence::*;

#[tokio::test]
async fn documents_trust_descriptions_and_tags_change_in_place() {
    let test = Deployment::new("inplace");
    let own = "{Statement: {Effect: Allow, Action: 'sns:Publish', Resource: '*'}}";
    let inline = &format!("description: Before, inlinePolicies: {{own: {own}}}, trust");
    let first = format!("tags: {{kept: a, dropped: b}}{}", edited(FLEET, &[("trust", inline)]));
    let edits = [
        ("kept: a, dropped: b", "kept: z, added: c"),
        ("sqs:ListQueues", "sqs:GetQueueUrl"),
        ("sns:Publish", "sns:Subscribe"),
        ("Before", "After, maxSessionDuration: 3h"),
        ("[ec2.amazonaws.com]", "[ec2.amazonaws.com, ssm.amazonaws.com]"),
    ];
    let second = quick(&edited(&first, &edits));
    let old = given(&test, &quick(&first)).await;

    let plan = test.plan(&second).await.succeeds();
    let new = test.apply(&second).await.succeeds();

    for step in items(&plan["steps"]).iter().filter(|step| step["action"] != "wait") {
        assert_eq!(step["action"], "update");
        assert!(step["before"] != step["after"] && !text(&step["reason"]).is_empty(), "{step:#}");
    }
    let edit = items(&plan["steps"]).iter().find(|step| step["before"].to_string().contains("sqs:ListQueues"));
    assert_mentions(&edit.unwrap()["after"]["document"], "sqs:GetQueueUrl");
    assert_eq!(new["outputs"], old["outputs"]);
    let account = test.snapshot().await;
    assert_eq!(account.len(), 5);
    for tags in account.values().map(|resource| &resource["tags"]) {
        assert_eq!(json!([tags["kept"], tags["added"], tags["dropped"]]), json!(["z", "c", null]));
    }
    let role = only(&account, "role");
    assert_mentions(&only(&account, "policy")["document"], "sqs:GetQueueUrl");
    assert_mentions(&role["inlinePolicies"]["own"], "sns:Subscribe");
    assert_mentions(&role["trust"], "ssm.amazonaws.com");
    assert_eq!(json!([role["description"], role["maxSessionDuration"]]), json!(["After", 10800]));
    assert_converged(&test, &second).await;
}

#[tokio::test]
async fn a_new_policy_is_attached_and_has_settled_before_the_old_one_is_detached() {
    let test = Deployment::new("swap");
    given(&test, &quick(ROLE)).await;

    let run = test.apply(&format!("{}options: {{settle: 2s}}", edited(ROLE, &[("read", "write")]))).await.succeeds();

    let calls = test.calls().await;
    assert!(gap_ms(&calls, "AttachRolePolicy", "DetachRolePolicy") >= 2000);
    assert_in_order(&calls, &["DetachRolePolicy", "DeletePolicy"]);
    let account = test.snapshot().await;
    assert_eq!(only(&account, "role")["policies"], json!([arn_of(&run, "policies", "write")]));
    assert_eq!(only(&account, "policy")["arn"], arn_of(&run, "policies", "write"));
}

/// Sorted, with a star on the default.
async fn versions(test: &Deployment, policy: &str) -> Vec<String> {
    let listed = test.direct().iam.list_policy_versions().policy_arn(policy).send().await.unwrap();
    let mut ids: Vec<_> = (listed.versions().iter())
        .map(|version| {
            format!("{}{}", version.version_id().unwrap(), if version.is_default_version { "*" } else { "" })
        })
        .collect();
    ids.sort();
    ids
}

#[tokio::test]
async fn a_policy_can_be_edited_for_ever_because_its_oldest_versions_are_pruned() {
    let test = Deployment::new("prune");
    let edition = |number: u32| quick(&edited(ROLE, &[("Effect", &format!("Sid: Edition{number}, Effect"))]));
    let run = given(&test, &edition(1)).await;

    for number in 2..=6 {
        test.apply(&edition(number)).await.succeeds();
    }

    assert_eq!(versions(&test, arn_of(&run, "policies", "read")).await, ["v3", "v4", "v5", "v6*"]);
    assert_mentions(&only(&test.snapshot().await, "policy")["document"], "Edition6");

    test.destroy().await.succeeds();
    assert!(test.snapshot().await.is_empty(), "its other versions do not keep it from being deleted");
}

#[tokio::test]
async fn making_room_among_five_versions_spares_the_default_that_a_rollback_needs() {
    let test = Deployment::new("five");
    let run = given(&test, &quick(FLEET)).await;
    let policy = arn_of(&run, "policies", "read");
    for _ in 0..4 {
        let create = test.direct().iam.create_policy_version().policy_arn(policy);
        create.policy_document(READ_POLICY).set_as_default(false).send().await.unwrap();
    }
    let before = test.snapshot().await;
    let denial = test.rule(Rule::new(Effect::Deny).action("RunInstances")).await;

    test.apply(&quick(&edited(FLEET, &[("ListQueues", "GetQueueUrl"), ("count: 2", "count: 3")]))).await.exits(1);

    assert_denial_ended_it_soon(denial.fired().await);
    assert_in_order(&test.calls().await, &["CreatePolicyVersion", "SetDefaultPolicyVersion"]);
    assert_eq!(versions(&test, policy).await, ["v1*", "v3", "v4", "v5"]);
    assert_eq!(test.snapshot().await, before);
}

#[tokio::test]
async fn a_policy_with_a_new_description_is_replaced_and_its_role_moves_first() {
    let test = Deployment::new("descr");
    let old = given(&test, &quick(ROLE)).await;

    let new = test.apply(&quick(&edited(ROLE, &[("document", "description: Reads, document")]))).await.succeeds();

    assert_in_order(&test.calls().await, &["CreatePolicy", "AttachRolePolicy", "DetachRolePolicy", "DeletePolicy"]);
    assert_ne!(arn_of(&new, "policies", "read"), arn_of(&old, "policies", "read"));
    assert_eq!(new["outputs"]["roles"], old["outputs"]["roles"]);
    let account = test.snapshot().await;
    assert_eq!(only(&account, "policy")["description"], "Reads");
    assert_eq!(only(&account, "role")["policies"], json!([arn_of(&new, "policies", "read")]));
}

#[tokio::test]
async fn a_role_with_a_new_name_prefix_or_path_is_replaced_and_its_instances_move_first() {
    let test = Deployment::new("rename");
    let mut old = given(&test, &quick(FLEET)).await;

    for (naming, expected) in
        [("path: /moved/", "/moved/"), ("namePrefix: $NAME-pre-", "-pre-"), ("name: $NAME-fixed", "-fixed")]
    {
        let new = test.apply(&quick(&edited(FLEET, &[("trust", &format!("{naming}, trust"))]))).await.succeeds();

        let order = [
            "AttachRolePolicy",
            "ReplaceIamInstanceProfileAssociation",
            "RemoveRoleFromInstanceProfile",
            "DetachRolePolicy",
            "DeleteRole",
        ];
        assert_in_order(&test.calls().await, &order);
        let account = test.snapshot().await;
        assert_mentions(&only(&account, "role")["arn"], expected);
        assert_eq!(only(&account, "profile")["role"], name_of(&new, "roles", "app"));
        assert_ne!(only(&account, "profile")["arn"], arn_of(&old, "instanceProfiles", "app"));
        assert!(all(&account, "instance").iter().all(|it| it["profile"] == only(&account, "profile")["arn"]));
        assert_eq!(ids_of(&new, "web"), ids_of(&old, "web"));
        test.forget_calls().await;
        old = new;
    }
}

#[tokio::test]
async fn a_replacement_under_the_same_fixed_name_is_refused_with_a_hint() {
    let test = Deployment::new("samename");
    let first = quick(&edited(ROLE, &[("trust", "name: $NAME-app, trust")]));
    given(&test, &first).await;

    let error = refused(&test, &edited(&first, &[("trust", "path: /moved/, trust")]), "invalid").await;

    assert_eq!(error["resource"], "roles.app");
    assert_mentions(&error["hint"], "breaks the grants and trusts");
}

#[tokio::test]
async fn a_swap_at_the_quota_of_policies_needs_allow_gap() {
    let test = Deployment::new("full");
    let policies: Vec<_> = (0..10).map(|index| format!("arn:aws:iam::aws:policy/Policy{index}")).collect();
    let full = format!("roles: {{app: {{trust: [ec2.amazonaws.com], policies: {}}}}}", json!(policies));
    let swapped = edited(&full, &[("Policy9", "Other")]);
    given(&test, &quick(&full)).await;

    assert_mentions(&refused(&test, &quick(&swapped), "quota").await["hint"], "allowGap");
    test.apply(&quick_with(&swapped, "allowGap: true")).await.succeeds();

    assert_eq!(actions(&test.writes().await), ["DetachRolePolicy", "AttachRolePolicy"]);
    assert_mentions(&only(&test.snapshot().await, "role")["policies"], "policy/Other");
}

#[tokio::test]
async fn a_new_role_in_a_profile_of_fixed_name_needs_allow_gap() {
    let test = Deployment::new("refill");
    let first = edited(FLEET, &[("{role: app}", "{name: $NAME-fixed, role: app}")]);
    let second = edited(&first, &[("trust", "path: /moved/, trust")]);
    let old = given(&test, &quick(&first)).await;

    assert_mentions(&refused(&test, &quick(&second), "invalid").await["hint"], "allowGap");
    let new = test.apply(&quick_with(&second, "allowGap: true")).await.succeeds();

    let order = [
        "AttachRolePolicy",
        "RemoveRoleFromInstanceProfile",
        "AddRoleToInstanceProfile",
        "ReplaceIamInstanceProfileAssociation",
        "DeleteRole",
    ];
    assert_in_order(&test.calls().await, &order);
    assert_eq!(new["outputs"]["instanceProfiles"], old["outputs"]["instanceProfiles"]);
    let account = test.snapshot().await;
    assert_eq!(only(&account, "profile")["role"], name_of(&new, "roles", "app"));
    assert_eq!(only(&account, "role")["arn"], arn_of(&new, "roles", "app"));
}

#[tokio::test]
async fn an_inline_policy_whose_name_changes_only_in_case_stays() {
    let test = Deployment::new("case");
    let spec = |name| {
        quick(&format!("roles: {{app: {{trust: ec2.amazonaws.com, inlinePolicies: {{{name}: {READ_POLICY}}}}}}}"))
    };
    let run = given(&test, &spec("S3Access")).await;

    test.apply(&spec("s3access")).await.succeeds();

    // IAM finds it under any spelling.
    let read = test.direct().iam.get_role_policy().role_name(name_of(&run, "roles", "app")).policy_name("S3ACCESS");
    assert!(read.send().await.unwrap().policy_document().contains("ListQueues"));
    assert_converged(&test, &spec("s3access")).await;
}
