//! A deployment of 300 resources: its plan with no change, and its apply and destroy under IAM's rate limits.

use std::collections::BTreeMap;

use settle_e2e::{Call, Effect, Rule};

use crate::{
    report::{Report, Spread},
    setting::{delayed, sandbox_with_latency},
    terraform::{MIXED, Terraform},
    trial::{FUNCTIONS, Trial},
    work,
};

/// For each IAM action. AWS publishes no limits, so these are guesses.
const WRITES_A_SECOND: u32 = 5;
const READS_A_SECOND: u32 = 15;

pub async fn plan_with_no_change(terraform: Option<&Terraform>, runs: usize, report: &Report) {
    let sandbox = &sandbox_with_latency().await;
    let (deployment, mut ours, mut peer) = (delayed(sandbox, 0.0).await, Vec::new(), Vec::new());
    Trial::settle(&deployment, &work::mixed()).await.succeeded();
    for _ in 0..runs {
        ours.push(Trial::settle_with(&deployment, &["plan"], &work::mixed()).await.succeeded());
    }
    if let Some(terraform) = terraform {
        let deployment = delayed(sandbox, 0.0).await;
        terraform.apply(&deployment, MIXED, &["-parallelism=40"]).await.succeeded();
        for _ in 0..runs {
            peer.push(terraform.plan_with_no_change(&deployment).await.succeeded());
        }
    }
    let describe = |trials: &Vec<Trial>| {
        let reads = Spread::of(trials.iter().map(|trial| trial.iam_and_ec2_calls() as f64)).median;
        format!("{}, {reads} reads", Spread::of(trials.iter().map(Trial::whole_seconds)).in_seconds())
    };
    report.note("plan of 300 resources with no change", describe(&ours), terraform.map(|_| describe(&peer)));
}

pub async fn under_rate_limits(report: &Report) {
    let sandbox = &sandbox_with_latency().await;
    let limit = |per_second| Rule::new(Effect::RateLimit(per_second)).service("iam");
    for rule in [limit(WRITES_A_SECOND).writes_only(), limit(READS_A_SECOND)] {
        sandbox.proxy.add_rule(&rule).await.expect("a rule");
    }
    let deployment = delayed(sandbox, 8.0).await;
    let applied = Trial::settle(&deployment, &work::mixed()).await.succeeded();
    report.note("300 resources under IAM's rate limits: apply", describe(&applied), None);

    let mut destroy = sandbox.command(settle_e2e::settle_binary());
    destroy.args(["--json", "destroy", "--yes", &deployment.name]);
    report.note("… destroy", describe(&Trial::of(&deployment, destroy, FUNCTIONS).await.succeeded()), None);
}

fn describe(trial: &Trial) -> String {
    let calls: Vec<_> = trial.calls.iter().filter(|call| call.service == "iam").collect();
    let (throttled, admitted): (Vec<&Call>, Vec<_>) = calls.iter().partition(|call| call.rule.is_some());
    assert!(!throttled.is_empty(), "no rate limit was reached");
    let mut seconds_by_action = BTreeMap::<_, f64>::new();
    for call in admitted {
        let rate = if call.write { WRITES_A_SECOND } else { READS_A_SECOND };
        *seconds_by_action.entry(&call.action).or_default() += 1.0 / f64::from(rate);
    }
    let (action, least) = seconds_by_action.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("a call");
    let (seconds, share) = (trial.whole_seconds(), 100.0 * throttled.len() as f64 / calls.len() as f64);
    format!(
        "{seconds:.1} s, ×{:.2} the {least:.0} s that `{action}` needs; {share:.0}% of {} calls throttled",
        seconds / least,
        calls.len()
    )
}
