//! Destroy, retire and release, and all that they must leave alone.

use futures::future::join_all;
use serde_json::json;
use settle_e2e::{Deployment, Effect, Faults, Named, READ_POLICY, Rule, quick};

use crate::evidence::*;

#[tokio::test]
async fn destroy_goes_in_dependency_order_and_outlasts_stale_delete_conflicts() {
    let test = Deployment::new("destroy");
    given(&test, &quick(&test.example("web-fleet"))).await;
    test.faults(Faults { iam_deletes: never(), ..Faults::calm() }).await;

    test.command("destroy", &["--yes", "--no-wait"]).await.succeeds();
    for action in ["DeleteInstanceProfile", "DeleteRole", "DeletePolicy"] {
        refusal(&test, action, "DeleteConflict").await;
    }
    test.faults(Faults::calm()).await;

    test.finish().await.succeeds();
    assert!(test.snapshot().await.is_empty());
    let calls = test.calls().await;
    assert_in_order(&calls, &["TerminateInstances", "RemoveRoleFromInstanceProfile", "DetachRolePolicy", "DeleteRole"]);
    assert_in_order(&calls, &["RemoveRoleFromInstanceProfile", "DeleteRolePolicy", "DeleteRole"]);
}

#[tokio::test]
async fn destroy_stops_at_a_policy_that_somebody_else_put_on_our_role_and_names_it() {
    let test = Deployment::new("theirs");
    let run = given(&test, &quick(ROLE)).await;
    let (iam, role, theirs) = (&test.direct().iam, name_of(&run, "roles", "app"), test.existing_policy("theirs").await);
    iam.attach_role_policy().role_name(role).policy_arn(&theirs.arn).send().await.unwrap();
    iam.put_role_policy().role_name(role).policy_name("by-hand").policy_document(READ_POLICY).send().await.unwrap();
    let before = test.snapshot().await;

    let error = &test.destroy().await.exits(3)["error"];

    assert_eq!(error["kind"], "conflict");
    assert_mentions(&error["message"], &theirs.arn);
    assert_mentions(&error["message"], "by-hand");
    assert_mentions(&error["remaining"], role);
    assert_eq!(test.snapshot().await, before);

    iam.detach_role_policy().role_name(role).policy_arn(&theirs.arn).send().await.unwrap();
    iam.delete_role_policy().role_name(role).policy_name("by-hand").send().await.unwrap();
    test.destroy().await.succeeds();
    assert!(test.snapshot().await.into_keys().eq([format!("policy/{}", theirs.name)]));
}

#[tokio::test]
async fn destroy_stops_at_our_policy_on_somebody_elses_user_and_names_the_user() {
    let test = Deployment::new("lent");
    let (run, user) = (given(&test, &quick(ROLE)).await, test.existing_user("user").await);
    let policy = arn_of(&run, "policies", "read");
    test.direct().iam.attach_user_policy().user_name(&user.name).policy_arn(policy).send().await.unwrap();

    let error = &test.destroy().await.exits(3)["error"];

    assert_mentions(&error["message"], &user.name);
    let account = test.snapshot().await;
    assert_eq!(only(&account, "user")["policies"], json!([policy]));
    assert!(all(&account, "role").is_empty(), "what is free to go goes");
}

#[tokio::test]
async fn destroy_keeps_a_profile_and_its_role_whole_while_somebody_elses_instance_uses_them() {
    let test = Deployment::new("inuse");
    let run = given(&test, &quick(&edited(FLEET, &[("count: 2", "count: 0")]))).await;
    let (name, arn) = (name_of(&run, "instanceProfiles", "app").into(), arn_of(&run, "instanceProfiles", "app").into());
    let instance = test.existing_instance("theirs", Some(&Named { name, arn })).await;
    let before = test.snapshot().await;

    assert_mentions(&test.destroy().await.exits(3)["error"]["message"], &instance);

    assert_eq!(test.snapshot().await, before);
}

#[tokio::test]
async fn a_name_that_somebody_else_has_taken_is_a_conflict_and_theirs_is_untouched() {
    let test = Deployment::new("taken");
    tokio::join!(test.existing_profile("taken"), test.existing_policy("taken"));
    let before = test.snapshot().await;

    for (field, resource) in
        [("trust", "roles.app"), ("document", "policies.read"), ("role: app", "instanceProfiles.app")]
    {
        let spec = quick(&edited(FLEET, &[(field, &format!("name: $NAME-taken, {field}"))]));
        assert_eq!(refused(&test, &spec, "conflict").await["resource"], resource);
    }

    test.destroy().await.succeeds();
    assert_eq!(test.snapshot().await, before);
}

#[tokio::test]
async fn a_name_that_is_taken_after_the_plan_is_a_conflict_and_the_rollback_leaves_it() {
    let test = Deployment::new("late");
    let held = test.rule(Rule::new(Effect::Hold).action("CreateRole").times(1)).await;

    test.start(&quick(&edited(ROLE, &[("trust", "name: $NAME-taken, trust")]))).await;
    held.wait_until_fired().await;
    let theirs = test.existing_role("taken", "sns.amazonaws.com").await;
    held.release().await;

    assert_eq!(test.finish().await.exits(1)["error"]["kind"], "conflict");
    let account = test.snapshot().await;
    assert_eq!((account.len(), text(&only(&account, "role")["arn"])), (1, theirs.arn.as_str()));
    assert_eq!(only(&account, "role")["policies"], json!([]));
}

#[tokio::test]
async fn what_is_retained_stays_with_all_that_it_needs() {
    let leave_by = async |destroying: bool| {
        let test = Deployment::new("retain");
        given(&test, &quick(&edited(FLEET, &[("{role: app}", "{role: app, retain: true}")]))).await;
        let mut expected = test.snapshot().await;
        expected.retain(|key, _| !key.starts_with("instance/"));

        let run = if destroying { test.destroy().await } else { test.apply(&quick("version: 1")).await }.succeeds();

        assert_eq!(steps(&run, "forget").len(), 3);
        assert_eq!(test.snapshot().await, expected);
    };
    join_all([true, false].map(leave_by)).await;
}

#[tokio::test]
async fn what_is_protected_is_not_replaced_removed_or_destroyed_until_an_apply_lifts_that() {
    let test = Deployment::new("protect");
    given(&test, &quick(&edited(ROLE, &[("trust", "protect: true, trust")]))).await;

    for spec in [&edited(ROLE, &[("trust", "protect: false, path: /moved/, trust")]), "version: 1"] {
        assert_mentions(&refused(&test, &quick(spec), "conflict").await["message"], "is protected");
    }
    assert_mentions(&test.destroy().await.exits(2)["error"]["message"], "is protected");
    assert_no_writes(&test).await;

    test.apply(&quick(ROLE)).await.succeeds();
    test.destroy().await.succeeds();
    assert!(test.snapshot().await.is_empty());
}

#[tokio::test]
async fn a_manual_retirement_keeps_what_was_replaced_until_it_is_asked_for() {
    let test = Deployment::new("manual");
    let first = quick_with(FLEET, "retire: manual");
    let second = edited(&first, &[("t3.micro", "t3.large"), ("trust", "path: /moved/, trust")]);
    given(&test, &first).await;
    let old = test.snapshot().await;

    let run = test.apply(&second).await.succeeds();

    let both = test.snapshot().await;
    assert!(old.iter().all(|(key, resource)| both.get(key) == Some(resource)), "{old:#?} {both:#?}");
    assert_eq!(all(&both, "instance").len(), 4);
    assert_converged(&test, &second).await;

    assert_eq!(test.command("retire", &[]).await.succeeds()["outputs"], run["outputs"]);
    let mut new = both;
    new.retain(|key, _| key.starts_with("policy/") || !old.contains_key(key));
    assert_eq!(test.snapshot().await, new);
}

#[tokio::test]
async fn release_deletes_nothing_and_what_it_forgot_is_no_longer_ours() {
    let test = Deployment::new("release");
    let spec = quick(&edited(FLEET, &[("trust", "name: $NAME-app, trust")]));
    given(&test, &spec).await;
    let before = test.snapshot().await;

    let run = test.command("release", &[]).await.succeeds();

    assert_eq!(steps(&run, "forget").len(), before.len());
    assert_no_writes(&test).await;
    assert_mentions(&test.apply(&spec).await.exits(1)["error"]["hint"], "adopt: true");
    test.destroy().await.succeeds();
    assert_eq!(test.snapshot().await, before);
}

#[tokio::test]
async fn a_role_stays_while_another_deployment_uses_it_and_goes_once_the_hint_is_followed() {
    let owner = Deployment::new("shared");
    let (user, function) = (owner.child("user"), owner.existing_function("api").await.name);
    let run = given(&owner, &quick("roles: {app: {trust: [lambda.amazonaws.com]}}")).await;
    let role = arn_of(&run, "roles", "app");
    given(&user, &quick(&format!("functions: {{api: {{functionName: {function}, role: '{role}'}}}}"))).await;

    owner.forget_calls().await;

    let error = &owner.destroy().await.exits(3)["error"];

    assert_mentions(&error["hint"], &format!("destroy {}", user.name));
    assert_no_writes(&owner).await;
    user.destroy().await.succeeds();
    owner.destroy().await.succeeds();
    assert!(all(&owner.snapshot().await, "role").iter().all(|left| left["arn"] != role));
}

#[tokio::test]
async fn a_bucket_that_can_no_longer_be_read_is_released_alone_and_the_rest_is_destroyed() {
    let test = Deployment::new("unread");
    let bucket = test.existing_bucket("assets").await;
    let grant = format!("bucketGrants: {{assets: {{bucket: {bucket}, role: app, actions: [s3:GetObject]}}}}");
    given(&test, &quick(&format!("roles: {{app: {{trust: [ec2.amazonaws.com]}}}}\n{grant}"))).await;
    let denial = test.rule(Rule::new(Effect::Deny).service("s3")).await;

    let error = &test.destroy().await.exits(3)["error"];

    assert!(denial.fired().await > 0);
    assert_mentions(&error["hint"], &format!("settle release {} --resource bucketGrants.assets", test.name));
    test.command("release", &["--resource", "bucketGrants.assets"]).await.succeeds();
    test.destroy().await.succeeds();
    assert!(test.snapshot().await.into_keys().eq([format!("bucket/{bucket}")]));
}
