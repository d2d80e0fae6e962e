//! How each tool ends when something goes wrong: how soon, and what it leaves behind.

use futures::future::join_all;
use serde_json::{Value, json};
use settle_e2e::{Delay, Deployment, Effect, Faults, Rule, Sandbox, is_own_machinery};

use self::Fault::{
    Denial, ExpiredCredentials, LongDelay, LostReply, NoCapacity, Nothing, WrongTrust, WrongTrustOfExistingRole,
};
use crate::{
    report::{Report, Spread},
    terraform::{FLEET, Terraform, WRONG_TRUST},
    trial::{CAP, Trial},
    work,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Denial,
    ExpiredCredentials,
    NoCapacity,
    WrongTrust,
    WrongTrustOfExistingRole,
    LostReply,
    LongDelay,
    /// The delay alone, to compare the lost reply with.
    Nothing,
}

/// Terraform retries these for five minutes or more.
pub const HOPELESS: [Fault; 3] = [NoCapacity, WrongTrust, ExpiredCredentials];
pub const FINITE: [Fault; 3] = [LongDelay, Denial, LostReply];
/// `settle` ends these within seconds, so they are timed alone.
pub const QUICK: [Fault; 7] =
    [WrongTrust, WrongTrustOfExistingRole, Denial, ExpiredCredentials, NoCapacity, Nothing, LostReply];
pub const SLOW: [Fault; 1] = [LongDelay];

/// Those that the README shows are repeated.
pub fn repeated(faults: &[Fault], runs: usize) -> Vec<Fault> {
    let times = |fault| if matches!(fault, LongDelay | NoCapacity | LostReply | Nothing) { runs } else { 1 };
    faults.iter().flat_map(|&fault| std::iter::repeat_n(fault, times(fault))).collect()
}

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
        trial.calls.retain(|call| !is_own_machinery(call));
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
        LongDelay | Nothing => return spec,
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
    for endings in ours.chunk_by(|one, other| one.fault == other.fault) {
        let fault = endings[0].fault;
        let measure = match fault {
            WrongTrust => "a new role does not trust Lambda",
            WrongTrustOfExistingRole => "an existing role does not trust Lambda",
            Denial => "launch denied",
            ExpiredCredentials => "credentials expire at the launch",
            NoCapacity => "no capacity",
            Nothing => "no fault",
            LostReply => "reply to CreateRole lost",
            LongDelay => "profile usable after 180 s",
        };
        report.note(measure, summary(ours, fault).unwrap_or_default(), summary(peer, fault));
    }
}

fn summary(endings: &[Ending], fault: Fault) -> Option<String> {
    let endings: Vec<_> = endings.iter().filter(|ending| ending.fault == fault).collect();
    let Ending { trial, left, .. } = endings.first()?;
    let ends_alike = |ending: &&Ending| ending.trial.code == trial.code && ending.left == *left;
    assert!(endings.iter().all(ends_alike), "the runs that met {fault:?} ended in different ways");
    let time = |of: fn(&Trial) -> f64| match endings.len() {
        1 => format!("{:.1} s", of(trial)),
        _ => Spread::of(endings.iter().map(|ending| of(&ending.trial))).in_seconds(),
    };
    Some(match (trial.code, trial.seconds_after_fault()) {
        (None, _) => format!("still trying at the cap of {} s; {left} left", CAP.as_secs()),
        (Some(0), _) => format!("succeeds after {}", time(Trial::seconds)),
        (Some(_), Some(_)) => {
            format!("fails {} after the fault; {left} left", time(|it| it.seconds_after_fault().unwrap_or_default()))
        }
        (Some(_), None) if trial.writes() == 0 => format!("refused in {:.2} s; {left} left", trial.seconds()),
        (Some(_), None) => format!("fails after {}; {left} left", time(Trial::seconds)),
    })
}
