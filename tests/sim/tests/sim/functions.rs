//! Moving a function to another role.

use serde_json::{Value, json};
use settle_core::{api::Status, limits::MAX_STUMBLES};
use settle_sim::{
    Mishap,
    account::{FUNCTION_TIMEOUT, aws_policy},
    sleep,
};

use crate::support::*;

fn on_role(prefix: &str) -> Value {
    json!({
        "roles": {"worker": {"namePrefix": prefix, "trust": ["lambda.amazonaws.com"], "policies": [aws_policy(3)]}},
        "functions": {"api": {"functionName": "fn-a", "role": "worker", "aliases": ["live"], "check": {"payload": {}}}},
    })
}

#[test]
fn the_old_role_is_stripped_only_after_the_drain_and_removal_puts_the_first_role_back() {
    story(async |sim| {
        let before = facts(sim);
        apply(sim, &on_role("blue-")).await;
        let (_, writes) = writes_of(sim, apply(sim, &on_role("green-"))).await;
        assert!(writes.gap("lambda:UpdateAlias", "iam:DetachRolePolicy") >= u64::from(FUNCTION_TIMEOUT) * 1000);
        assert!(!has_fact(sim, "blue-"));
        destroy(sim).await;
        assert_eq!(facts(sim), before);
    });
}

#[test]
fn a_failing_check_leaves_the_aliases_alone_and_puts_the_old_role_back() {
    story(async |sim| {
        apply(sim, &on_role("blue-")).await;
        sim.world().aws.function("fn-a").unwrap().is_broken = true;
        let (run, writes) = writes_of(sim, fails(sim, &on_role("green-"))).await;
        assert!(error(&run).message.contains("no table") && !writes.actions().contains(&"lambda:UpdateAlias"));
    });
}

#[test]
fn a_check_that_never_answers_rolls_back_and_says_how_long_it_had() {
    story(async |sim| {
        always(sim, Mishap::LoseReply, "lambda:InvokeFunction");
        let run = fails(sim, &on_role("blue-")).await;
        assert_eq!(hits(sim).len(), MAX_STUMBLES as usize);
        assert!(error(&run).hint.as_ref().is_some_and(|hint| hint.contains("20 s to answer")), "{:?}", run.error);
    });
}

#[test]
fn an_update_that_fails_for_good_rolls_back() {
    story(async |sim| {
        sim.world().aws.function("fn-a").unwrap().failing_updates = vec!["InvalidSubnet"];
        assert_eq!(error(&fails(sim, &on_role("blue-")).await).aws_code.as_deref(), Some("InvalidSubnet"));
    });
}

#[test]
fn an_alias_that_cannot_move_rolls_back() {
    story(async |sim| {
        always(sim, Mishap::Deny, "lambda:UpdateAlias");
        fails(sim, &on_role("blue-")).await;
        assert_eq!((hits(sim).len(), sim.world().aws.functions["fn-a"].versions.len()), (1, 1));
    });
}

#[test]
fn an_alias_whose_code_differs_from_latest_is_refused() {
    story(async |sim| {
        sim.release("fn-a", 2).await;
        sleep(5_000).await;
        assert_eq!(refused(sim, sim.order(NAME, &on_role("blue-"))).await.resource.as_deref(), Some("functions.api"));
    });
}

#[test]
fn somebody_elses_update_in_mid_switch_survives_and_is_not_shipped() {
    story(async |sim| {
        let run = start(sim, &on_role("blue-")).await;
        until(sim, "iam:AttachRolePolicy").await;
        sim.release("fn-a", 2).await;
        assert_eq!(sim.follow(&run).await.status, Status::Failed);
        assert!(
            has_fact(sim, "fn-a:$LATEST release 2") && has_fact(sim, "fn-a:live release 1") && !has_fact(sim, "blue-")
        );
    });
}

#[test]
fn a_role_that_an_unlisted_alias_needs_is_kept_with_a_warning() {
    story(async |sim| {
        let blue = apply(sim, &on_role("blue-")).await;
        sim.world().aws.move_alias("fn-a", "beta", "2", None).unwrap();
        let green = apply(sim, &on_role("green-")).await;
        assert!(green.warnings.iter().any(|warning| warning.message.contains("beta")), "{:?}", green.warnings);
        assert!(has_fact(sim, &format!("role {} has", blue.outputs.roles["worker"].name)));
    });
}
