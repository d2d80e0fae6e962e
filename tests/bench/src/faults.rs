//! How each tool ends when something goes wrong: how soon, and what it leaves behind.

use std::collections::BTreeSet;

use futures::future::join_all;
use serde_json::{Value, json};
use settle_e2e::{Delay, Deployment, Effect, Faults, Rule, Sandbox};

use self::Fault::{Denial, ExpiredCredentials, LongDelay, LostReply, NoCapacity, WrongTrust, WrongTrustOfExistingRole};
use crate::{
    report::Report,
    terraform::{FLEET, Terraform, WRONG_TRUST},
    trial::{CAP, Trial},
    work,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Denial,
    ExpiredCredentials,
    NoCapacity,
    WrongTrust,
    WrongTrustOfExistingRole,
    LostReply,
    LongDelay,
}

/// Terraform retries these for five minutes or more.
pub const HOPELESS: [Fault; 3] = [NoCapacity, WrongTrust, ExpiredCredentials];
pub const FINITE: [Fault; 3] = [LongDelay, Denial, LostReply];
/// `settle` has a time to meet in these.
pub const QUICK: [Fault; 5] = [WrongTrust, WrongTrustOfExistingRole, Denial, ExpiredCredentials, NoCapacity];
pub const SLOW: [Fault; 2] = [LostReply, LongDelay];

pub struct Ending {
    fault: Fault,
    trial: Trial,
    /// Roles, policies, profiles and instances that were not there before.
    left: usize,
}

pub async fn peer(sandbox: &Sandbox, terraform: Option<&Terraform>, faults: &[Fault]) -> Vec<Ending> {
    let Some(terraform) = terraform else { return Vec::new() };
    join_all(faults.iter().map(|&fault| {
        let configuration = if fault == WrongTrust { WRONG_TRUST } else { FLEET };
        suffer(sandbox, fault, async move |deployment, _| terraform.apply(deployment, configuration, &[]).await)
    }))
    .await
}

pub async fn side_by_side(sandbox: &Sandbox, faults: &[Fault]) -> Vec<Ending> {
    join_all(faults.iter().map(|&fault| ours(sandbox, fault))).await
}

pub async fn ours(sandbox: &Sandbox, fault: Fault) -> Ending {
    suffer(sandbox, fault, async |deployment, spec| {
        let mut trial = Trial::settle(deployment, &spec).await;
        trial.calls = deployment.calls().await;
        trial
    })
    .await
}

async fn suffer(sandbox: &Sandbox, fault: Fault, apply: impl AsyncFn(&Deployment, Value) -> Trial) -> Ending {
    let deployment = sandbox.deployment("fault");
    let spec = arrange(&deployment, fault).await;
    let before = deployment.snapshot().await;
    let trial = apply(&deployment, spec).await;
    let is_scripted = matches!(fault, Denial | ExpiredCredentials | NoCapacity | LostReply);
    assert_eq!(trial.seconds_after_fault().is_some(), is_scripted, "the fault did not fire: {}", trial.output);
    let left = deployment.snapshot().await.keys().filter(|key| !before.contains_key(*key)).count();
    Ending { fault, trial, left }
}

/// Sets the fault up, and gives the spec that meets it.
async fn arrange(deployment: &Deployment, fault: Fault) -> Value {
    let delay = Delay::seconds(if fault == LongDelay { 180.0 } else { 8.0 });
    // A rollback meets IAM's lag too.
    deployment.faults(Faults { iam_deletes: Faults::typical().iam_deletes, ..Faults::consumers_lag(delay) }).await;
    let launches = |effect| Rule::new(effect).action("RunInstances");
    let mut spec = work::fleet();
    let rule = match fault {
        Denial => launches(Effect::Deny),
        ExpiredCredentials => launches(Effect::ExpiredToken),
        NoCapacity => {
            spec["instances"]["app-0"]["instanceType"] = json!(["t3.micro", "t3a.micro"]);
            spec["instances"]["app-0"]["subnetIds"] = json!(["subnet-0000000000000000a", "subnet-0000000000000000b"]);
            launches(Effect::NoCapacity)
        }
        LostReply => Rule::new(Effect::LoseReply).action("CreateRole").times(1),
        LongDelay => return spec,
        WrongTrust => {
            let api = json!({"functionName": deployment.existing_function("api").await.name, "role": "app"});
            return json!({"roles": {"app": {"trust": ["ec2.amazonaws.com"]}}, "functions": {"api": api}});
        }
        WrongTrustOfExistingRole => {
            let role = deployment.existing_role("app", "ec2.amazonaws.com").await.arn;
            let api = json!({"functionName": deployment.existing_function("api").await.name, "role": role});
            return json!({"functions": {"api": api}});
        }
    };
    deployment.rule(rule).await;
    spec
}

pub fn compare(ours: &[Ending], peer: &[Ending], report: &Report) {
    for ending @ Ending { fault, trial, left } in ours {
        let failed = matches!(trial.code, Some(1 | 2)) && *left == 0;
        let ends_within = |limit| failed && trial.seconds_after_fault().is_some_and(|seconds| seconds <= limit);
        let is_refused = failed && trial.writes() == 0 && trial.whole_seconds() < 5.0;
        let is_whole = trial.code == Some(0) && *left == 15;
        let (measure, target, is_met) = match fault {
            WrongTrust => ("a new role does not trust Lambda", "no write, under 5 s", is_refused),
            WrongTrustOfExistingRole => ("an existing role does not trust Lambda", "no write, under 5 s", is_refused),
            Denial => ("launch denied", "10 s, nothing left", ends_within(10.0)),
            ExpiredCredentials => ("credentials expire at the launch", "15 s, nothing left", ends_within(15.0)),
            NoCapacity => ("no capacity", "40 s, all 4 choices tried", ends_within(40.0) && choices_tried(trial) == 4),
            LostReply => ("reply to CreateRole lost", "succeeds, no twin", is_whole),
            LongDelay => ("profile usable after 180 s", "succeeds", is_whole),
        };
        report.check(
            measure,
            summary(ending),
            peer.iter().find(|peer| peer.fault == *fault).map(summary),
            target,
            is_met,
        );
    }
}

fn choices_tried(trial: &Trial) -> usize {
    let launches = trial.calls.iter().filter(|call| call.action == "RunInstances");
    launches.map(|call| (call.parameter("InstanceType"), call.parameter("SubnetId"))).collect::<BTreeSet<_>>().len()
}

fn summary(Ending { trial, left, .. }: &Ending) -> String {
    match (trial.code, trial.seconds_after_fault()) {
        (None, _) => format!("still trying at the cap of {} s; {left} left", CAP.as_secs()),
        (Some(0), _) => format!("succeeds after {:.1} s", trial.seconds()),
        (Some(_), Some(seconds)) => format!("fails {seconds:.1} s after the fault; {left} left"),
        (Some(_), None) if trial.writes() == 0 => format!("refused in {:.2} s; {left} left", trial.seconds()),
        (Some(_), None) => format!("fails after {:.1} s; {left} left", trial.seconds()),
    }
}
