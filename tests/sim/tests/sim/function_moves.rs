//! A function has moved when Lambda says so, and its old role stays for as long as anything can run on it.

use serde_json::{Value, json};
use settle_core::{
    Kind,
    api::{RunView, Status},
    desk::Order,
    ports::AwsError,
};
use settle_sim::{
    Mishap, Sim,
    account::{FUNCTION_TIMEOUT, aws_policy},
    aws::{Function, Startup},
    sleep,
};

use crate::support::*;

const DAY: u32 = 86_400;
const CANNOT_ASSUME: &str = "The role defined for the function cannot be assumed by Lambda.";

fn on_role(prefix: &str) -> Value {
    json!({
        "roles": {"worker": {"namePrefix": prefix, "trust": ["lambda.amazonaws.com"], "policies": [aws_policy(3)]}},
        "functions": {"api": {"functionName": "fn-a", "role": "worker", "aliases": ["live"], "check": {}}},
    })
}

fn function<T>(sim: &Sim, act: impl FnOnce(&mut Function) -> T) -> T {
    act(sim.world().aws.function("fn-a").unwrap())
}

fn is_weighted(sim: &Sim) -> bool {
    sim.world().aws.aliases("fn-a").unwrap().iter().any(|alias| !alias.weighted_versions.is_empty())
}

fn warns_of(run: &RunView, words: &str) -> bool {
    run.warnings.iter().any(|warning| warning.message.contains(words))
}

#[test]
fn the_drain_starts_when_provisioned_concurrency_has_left_the_old_version() {
    story(async |sim| {
        apply(sim, &on_role("blue-")).await;
        function(sim, |it| it.allocations = Some(Startup { takes: 150_000, failure: None }));
        let (run, writes) = writes_of(sim, apply(sim, &on_role("green-"))).await;
        let drain = u64::from(FUNCTION_TIMEOUT) * 1000;
        assert!(writes.gap("lambda:UpdateAlias", "iam:DetachRolePolicy") >= 150_000 + drain);
        assert!(!has_fact(sim, "blue-") && !warns_of(&run, "could not"), "{:?}", run.warnings);
    });
}

#[test]
fn a_failed_allocation_rolls_back_with_lambdas_reason() {
    story(async |sim| {
        apply(sim, &on_role("blue-")).await;
        let failure = Some("FUNCTION_ERROR_INIT_FAILURE");
        function(sim, |it| it.allocations = Some(Startup { takes: 30_000, failure }));
        let started_at = sim.now();
        let run = fails(sim, &on_role("green-")).await;
        assert!(error(&run).message.contains("FUNCTION_ERROR_INIT_FAILURE"), "{:?}", run.error);
        assert!(ended_at(&run) - started_at < 150_000 && !is_weighted(sim));
    });
}

#[test]
fn a_rollback_in_the_middle_of_an_allocation_moves_the_alias_back() {
    story(async |sim| {
        function(sim, |it| it.allocations = Some(Startup { takes: 400_000, failure: None }));
        let (before, run) = (facts(sim), start(sim, &on_role("blue-")).await);
        until(sim, "lambda:UpdateAlias").await;
        sleep(10_000).await;
        assert!(is_weighted(sim));
        sim.cancel(&run).await.unwrap().unwrap();
        let run = sim.follow(&run).await;
        assert_eq!((run.status, facts(sim), run.warnings), (Status::Cancelled, before, Vec::new()));
        assert!(!is_weighted(sim));
    });
}

#[test]
fn an_alias_that_somebody_moves_back_during_an_allocation_is_not_moved_again() {
    story(async |sim| {
        function(sim, |it| it.allocations = Some(Startup { takes: 400_000, failure: None }));
        let run = start(sim, &on_role("blue-")).await;
        until(sim, "lambda:UpdateAlias").await;
        sleep(10_000).await;
        sim.world().as_vandal(NAME, |aws| aws.move_alias("fn-a", "live", "1", None)).unwrap();
        let run = sim.follow(&run).await;
        assert_eq!((run.status, sim.world().usage.calls_to("lambda:UpdateAlias")), (Status::Failed, 1));
        assert_eq!(error(&run).kind, Kind::Conflict);
    });
}

#[test]
fn a_new_version_is_neither_invoked_nor_aliased_until_it_is_active() {
    story(async |sim| {
        function(sim, |it| it.new_versions = Startup { takes: 120_000, failure: None });
        let (_, writes) = writes_of(sim, apply(sim, &on_role("blue-"))).await;
        assert!(writes.times("lambda:UpdateAlias")[0] >= 120_000);
        let calls = |action| sim.world().usage.calls_to(action);
        assert_eq!(["lambda:PublishVersion", "lambda:InvokeFunction", "lambda:UpdateAlias"].map(calls), [1, 1, 1]);
    });
}

#[test]
fn a_version_that_fails_to_start_rolls_back_with_lambdas_reason_and_is_deleted() {
    story(async |sim| {
        let failure = Some("An error occurred during function initialization.");
        function(sim, |it| it.new_versions = Startup { takes: 40_000, failure });
        let run = fails(sim, &on_role("blue-")).await;
        assert!(error(&run).message.contains("during function initialization"), "{:?}", run.error);
        assert_eq!((error(&run).kind, error(&run).aws_code.as_deref()), (Kind::Invalid, Some("FunctionError")));
        assert!(ended_at(&run) < 120_000 && function(sim, |it| it.versions.len()) == 1);
    });
}

/// What an invocation can meet while a new role spreads, and also for good.
fn refusals_of_the_role() -> [AwsError; 4] {
    let kms = "Lambda was unable to decrypt the environment variables because KMS access was denied. \
               (Service: AWSKMS; Status Code: 400; Error Code: AccessDeniedException)";
    [
        AwsError::new("", 403, "AccessDeniedException", CANNOT_ASSUME),
        AwsError::new("", 502, "KMSAccessDeniedException", kms),
        AwsError::new("", 502, "EC2AccessDeniedException", "The function's role may not create an interface."),
        AwsError::new("", 403, "EFSMountFailureException", "The function could not mount the file system."),
    ]
}

#[test]
fn a_check_waits_out_what_means_not_yet() {
    let not_ready = [
        AwsError::new("", 502, "ENINotReadyException", "The network interface is not ready."),
        AwsError::new("", 409, "SnapStartNotReadyException", "Lambda is initializing your function."),
        AwsError::new("", 409, "CodeArtifactUserPendingException", "It is still being provisioned."),
    ];
    for refusal in refusals_of_the_role().into_iter().chain(not_ready) {
        story(async |sim| {
            function(sim, |it| it.refused_invocations = vec![refusal; 20]);
            apply(sim, &on_role("blue-")).await;
            assert_eq!(sim.world().usage.calls_to("lambda:InvokeFunction"), 21);
        });
    }
}

#[test]
fn a_check_that_lambda_keeps_refusing_the_role_for_fails_well_before_the_deadline() {
    for refusal in refusals_of_the_role() {
        story(async |sim| {
            function(sim, |it| it.refused_invocations = vec![refusal.clone(); 1000]);
            let run = fails(sim, &on_role("blue-")).await;
            let fault = error(&run);
            assert_eq!((fault.kind, fault.aws_code.as_ref()), (Kind::Invalid, Some(&refusal.code)), "{fault:?}");
            assert!(fault.hint.as_ref().is_some_and(|hint| hint.contains("/blue-")), "{fault:?}");
            assert!((120_000..200_000).contains(&ended_at(&run)), "{} ms", ended_at(&run));
        });
    }
}

#[test]
fn a_check_that_settle_itself_is_denied_fails_at_once() {
    story(async |sim| {
        always(sim, Mishap::Deny, "lambda:InvokeFunction");
        assert_eq!((error(&fails(sim, &on_role("blue-")).await).kind, hits(sim).len()), (Kind::Denied, 1));
    });
}

#[test]
fn a_rollback_waits_out_somebody_elses_deployment_however_lambda_words_it() {
    for message in [
        "The function could not be updated due to a concurrent update operation.",
        "Conflict due to concurrent requests on this function. Please try this request again.",
        "A wording that nobody has seen yet.",
    ] {
        story(async |sim| {
            function(sim, |it| it.is_broken = true);
            let (before, run) = (facts(sim), start(sim, &on_role("blue-")).await);
            while sim.world().usage.calls_to("lambda:InvokeFunction") == 0 {
                sleep(20).await;
            }
            function(sim, |it| it.conflicts = vec![message; 3]);
            assert_eq!((sim.follow(&run).await.status, facts(sim)), (Status::Failed, before), "{message}");
            assert!(function(sim, |it| it.conflicts.is_empty()));
        });
    }
}

#[test]
fn a_run_that_was_planned_with_another_form_of_fingerprint_still_publishes_only_what_it_saw() {
    for (release, status) in [(1, Status::Succeeded), (2, Status::Failed)] {
        story(async |sim| {
            let run = start(sim, &on_role("blue-")).await;
            until(sim, "iam:AttachRolePolicy").await;
            sim.world().aws.fingerprint_form = "upgraded ";
            sim.release("fn-a", release).await;
            assert_eq!(sim.follow(&run).await.status, status);
            assert!(has_fact(sim, "fn-a:live release 1"));
        });
    }
}

#[test]
fn a_durable_function_drains_for_its_execution_timeout() {
    story(async |sim| {
        function(sim, |it| it.execution_timeout = Some(1800));
        apply(sim, &on_role("blue-")).await;
        let (_, writes) = writes_of(sim, apply(sim, &on_role("green-"))).await;
        assert!(writes.gap("lambda:UpdateAlias", "iam:DetachRolePolicy") >= 1_800_000);
        assert!(!has_fact(sim, "blue-"));
    });
}

/// Moves a function whose executions take two days from the blue role to the green one.
async fn leave_a_role_with_long_executions(sim: &Sim) {
    function(sim, |it| it.execution_timeout = Some(2 * DAY));
    apply(sim, &on_role("blue-")).await;
    let run = apply(sim, &on_role("green-")).await;
    assert!(warns_of(&run, "`settle retire`") && ended_at(&run) < 120_000, "{:?}", run.warnings);
    assert!(has_fact(sim, "role blue-"));
}

#[test]
fn a_role_whose_executions_outlast_any_drain_stays_until_it_is_retired() {
    story(async |sim| {
        leave_a_role_with_long_executions(sim).await;
        let (run, writes) = writes_of(sim, apply(sim, &on_role("green-"))).await;
        assert!(warns_of(&run, "`settle retire`") && writes.0.is_empty(), "{writes:?}");
        assert_eq!(sim.drift(NAME).await.unwrap().steps, []);

        function(sim, Function::stop_old_executions);
        let run = ends(sim, NAME, Order::Retire, Status::Succeeded).await;
        assert!(!has_fact(sim, "blue-") && ended_at(&run) < 240_000);
    });
}

#[test]
fn a_destroy_leaves_the_roles_of_long_executions_until_they_are_retired() {
    story(async |sim| {
        let before = facts(sim);
        leave_a_role_with_long_executions(sim).await;
        let run = destroy(sim).await;
        assert!(warns_of(&run, "`settle retire`") && has_fact(sim, "role blue-") && has_fact(sim, "role green-"));

        function(sim, Function::stop_old_executions);
        ends(sim, NAME, Order::Retire, Status::Succeeded).await;
        assert_eq!(facts(sim), before);
    });
}

#[test]
fn a_drain_in_the_spec_overrides_the_execution_timeout() {
    story(async |sim| {
        function(sim, |it| it.execution_timeout = Some(2 * DAY));
        for prefix in ["blue-", "green-"] {
            apply(sim, &with(&on_role(prefix), json!({"options.drain": "1m"}))).await;
        }
        assert!(!has_fact(sim, "blue-"));
    });
}
