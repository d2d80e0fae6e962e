//! Errors that could pass and do not: the run ends well before its deadline, and names the cause.

use serde_json::{Value, json};
use settle_core::{Kind, api::Status, limits::MAX_STUMBLES};
use settle_sim::{
    Mishap, Rule,
    account::{BARE_BUCKET, LEGACY_PROFILE, LEGACY_ROLE, create_outside_role, trust},
    aws::{Aws, Delays},
    sleep,
};

use crate::support::*;

const OTHER: &str = "arn:aws:iam::123456789012:role/other";

/// Holds `action` up until `spoil` has made wrong what the plan saw right.
fn spoiled_after_the_plan(spec: &Value, action: &'static str, spoil: fn(&mut Aws), cause: &str) {
    story(async |sim| {
        sim.with(|world| {
            world.aws.delays = Delays::default();
            create_outside_role(&mut world.aws, "other", "/", &["lambda"]).unwrap();
            let theirs = json!({"Effect": "Allow", "Principal": {"AWS": OTHER}, "Action": "s3:*", "Resource": "*"});
            world.aws.put_bucket_policy(BARE_BUCKET, &json!({"Statement": [theirs]}).to_string()).unwrap();
        });
        always(sim, Mishap::Throttle, action);
        let run = start(sim, spec).await;
        while hits(sim).is_empty() {
            assert!(sim.now() < 60_000, "no {action}");
            sleep(20).await;
        }
        spoil(&mut sim.world().aws);
        sim.world().heal();

        let run = sim.follow(&run).await;
        assert_eq!((run.status, error(&run).kind), (Status::Failed, Kind::Invalid), "{:?}", run.error);
        assert!(error(&run).message.contains(cause) && error(&run).aws_code.is_some(), "{:?}", run.error);
        assert!(ended_at(&run) < 40_000, "{cause}: {} ms", ended_at(&run));
    });
}

fn delete_other(aws: &mut Aws) {
    aws.delete_role("other").unwrap();
}

#[test]
fn a_profile_that_is_empty_or_gone_is_not_waited_for() {
    let web = json!({"instanceProfile": LEGACY_PROFILE, "imageId": IMAGE, "instanceType": "t3.micro"});
    let spec = json!({"instances": {"web": web}});
    fn empty(aws: &mut Aws) {
        aws.remove_role_from_profile("legacy", "legacy").unwrap();
    }
    fn delete(aws: &mut Aws) {
        empty(aws);
        aws.delete_profile("legacy").unwrap();
    }
    spoiled_after_the_plan(&spec, "ec2:RunInstances", empty, "holds no role");
    spoiled_after_the_plan(&spec, "ec2:RunInstances", delete, "does not exist");
}

#[test]
fn a_principal_that_is_gone_is_not_waited_for() {
    let trusting = json!({"roles": {"app": {"trust": [OTHER]}}});
    spoiled_after_the_plan(&trusting, "iam:CreateRole", delete_other, "role/other does not exist");
    let grant = json!({"bucket": BARE_BUCKET, "role": LEGACY_ROLE, "actions": ["s3:GetObject"]});
    let granting = json!({"bucketGrants": {"read": grant}});
    spoiled_after_the_plan(&granting, "s3:PutBucketPolicy", delete_other, "a principal that was deleted");
}

#[test]
fn an_execution_role_that_is_gone_or_does_not_trust_lambda_is_not_waited_for() {
    let spec = json!({"functions": {"api": {"functionName": "fn-a", "role": OTHER}}});
    let action = "lambda:UpdateFunctionConfiguration";
    spoiled_after_the_plan(&spec, action, delete_other, "does not exist");
    let distrust = |aws: &mut Aws| aws.update_trust("other", &trust(&["ec2"])).unwrap();
    spoiled_after_the_plan(&spec, action, distrust, "does not trust Lambda");
}

#[test]
fn an_update_that_keeps_ending_as_failed_is_not_sent_until_the_deadline() {
    for (code, cause) in [("KMSKeyAccessDenied", "no recent change in IAM"), ("InternalError", "InternalError")] {
        story(async |sim| {
            sim.world().aws.function("fn-a").unwrap().failing_updates = vec![code; 1000];
            let spec = json!({
                "roles": {"app": {"trust": ["lambda.amazonaws.com"]}},
                "functions": {"api": {"functionName": "fn-a", "role": "app"}},
            });
            let run = sim.carry_out(NAME, sim.order(NAME, &spec)).await.unwrap();
            assert_eq!(error(&run).aws_code.as_deref(), Some(code));
            assert!(error(&run).message.contains(cause), "{:?}", run.error);
            assert!(ended_at(&run) < 240_000, "{code}: {} ms", ended_at(&run));
            assert_eq!(sim.world().aws.function("fn-a").unwrap().latest.role, LEGACY_ROLE);
        });
    }
}

#[test]
fn lasting_server_faults_and_crashes_end_the_run_after_six_tries() {
    for mishap in [Mishap::Fail, Mishap::CrashBefore] {
        story(async |sim| {
            always(sim, mishap, "iam:CreateRole");
            let run = fails(sim, &json!({"roles": {"app": {"trust": ["ec2.amazonaws.com"]}}})).await;
            assert_eq!((error(&run).kind, hits(sim).len()), (Kind::Internal, MAX_STUMBLES as usize), "{mishap:?}");
        });
    }
}

#[test]
fn a_function_that_the_table_refuses_ends_the_run_in_time() {
    for (mishap, kind, limit) in
        [(Mishap::Deny, Kind::Denied, 10_000), (Mishap::ExpireCredentials, Kind::Credentials, 15_000)]
    {
        story(async |sim| {
            sim.world().faults.rules.push(Rule { function: "launch-instance", ..Rule::always(mishap, "") });
            let run = fails(sim, &fleet()).await;
            assert!(error(&run).kind == kind && error(&run).message.contains("launch-instance"), "{:?}", run.error);
            assert!(ended_at(&run) - hits(sim)[0] <= limit, "{mishap:?}: {} ms", ended_at(&run) - hits(sim)[0]);
        });
    }
}

#[test]
fn an_execution_that_times_out_is_rolled_back() {
    story(async |sim| {
        sim.world().executions.timeout = Some(7);
        let (run, writes) = writes_of(sim, fails(sim, &fleet())).await;
        assert!(error(&run).kind == Kind::Deadline && error(&run).message.contains("timed out"), "{:?}", run.error);
        assert!(writes.actions().contains(&"iam:DeleteRole"));
    });
}

#[test]
fn the_reaper_ends_a_run_whose_every_execution_dies() {
    story(async |sim| {
        sim.world().faults.rules.push(Rule { function: "advance", ..Rule::always(Mishap::CrashBefore, "") });
        let run = fails(sim, &fleet()).await;
        assert_eq!(error(&run).kind, Kind::Internal);
        assert_eq!(sim.world().executions.started(), settle_core::limits::MAX_RESTARTS as usize);
        sim.world().heal();
        apply(sim, &fleet()).await;
    });
}
