//! The conditions that both tools meet.

use std::time::Duration;

use settle_e2e::{Delay, Deployment, Effect, Faults, Rule, Sandbox};

/// The emulator answers in a millisecond, and AWS does not.
const LATENCY_MILLIS: [(&str, u64); 3] = [("iam", 100), ("ec2", 100), ("dynamodb", 10)];

pub async fn sandbox_with_latency() -> Sandbox {
    // The table's calls pass through the proxy only with this flag.
    let sandbox = Sandbox::private(&["--log-all-calls"]);
    for (service, millis) in LATENCY_MILLIS {
        let rule = Rule::new(Effect::Latency(Duration::from_millis(millis))).service(service);
        sandbox.proxy.add_rule(&rule).await.expect("a rule");
    }
    sandbox
}

/// A new deployment, whose profiles and roles can be used only after this many seconds.
pub async fn delayed(sandbox: &Sandbox, seconds: f64) -> Deployment {
    let deployment = sandbox.deployment("ready");
    deployment.faults(Faults::consumers_lag(Delay::seconds(seconds))).await;
    deployment
}
