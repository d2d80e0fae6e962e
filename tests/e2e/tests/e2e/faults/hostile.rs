//! The `hostile` preset, in which every kind of fault happens at random.

use std::collections::BTreeSet;

use serde_json::json;
use settle_e2e::{Delay, Deployment, Faults, Sandbox, eventually, quick};

/// Each round makes the missing faults likelier, so only one that is switched off uses up all of these.
const MAX_ROUNDS: u32 = 12;

#[tokio::test]
async fn under_hostile_faults_deployments_come_and_go_with_nothing_left_over() {
    let sandbox = &Sandbox::private(&["--faults", "hostile"]);

    tokio::join!(
        repeat_until_met(sandbox, &["ec2Profile", "ec2Role", "ec2Reads", "boot"], fleet),
        repeat_until_met(sandbox, &["lambdaRole", "lambdaUpdate"], function_role),
        repeat_until_met(sandbox, &["principals"], bucket_grant),
        repeat_until_met(sandbox, &["writeTime"], attachment_beside_another_writer),
        repeat_until_met(
            sandbox,
            &["iamReads", "iamWrites", "iamDeletes", "pageSize", "tailRate", "throttleRate", "lostReplyRate"],
            eight_policies
        ),
    );

    assert_eq!(faults_met(sandbox).await, hostile_settings(), "each of the preset's settings needs a round above");
}

/// Runs `round` on one new deployment after another, until the functions have met all of `faults` in any deployment.
async fn repeat_until_met(sandbox: &Sandbox, faults: &[&str], round: impl AsyncFn(&Deployment)) {
    let mut missing = faults.to_vec();
    for number in 1..=MAX_ROUNDS {
        let deployment = sandbox.deployment("hostile");
        // A rare fault can stay away by chance, and on a busy machine a short lag can be over before the next call.
        if number > 1 {
            deployment.faults(hostile_with_stronger(&missing, number)).await;
        }
        round(&deployment).await;
        let met = faults_met(sandbox).await;
        missing.retain(|fault| !met.contains(*fault));
        if missing.is_empty() {
            return;
        }
    }
    panic!("{missing:?} did not fire in {MAX_ROUNDS} rounds");
}

/// Multiplies the lags and rates among `settings` by `factor`. One that is switched off stays at zero.
fn hostile_with_stronger(settings: &[&str], factor: u32) -> Faults {
    let mut faults = json!(Faults::hostile());
    for setting in settings {
        if let Some(range) = faults[setting].as_str().filter(|text| text.contains("..")) {
            let lag = Delay::try_from(range.to_owned()).unwrap();
            faults[setting] = json!(Delay { min: lag.min * factor, max: lag.max * factor });
        } else if setting.ends_with("Rate") {
            let rate = faults[setting].as_f64().unwrap();
            faults[setting] = json!((rate * f64::from(factor)).min(1.0));
        }
    }
    serde_json::from_value(faults).unwrap()
}

/// The faults that the proxy has logged for the functions' calls. Those of the test's own calls do not count.
async fn faults_met(sandbox: &Sandbox) -> BTreeSet<String> {
    let calls = sandbox.proxy.calls("", 0).await.unwrap();
    calls.into_iter().filter(|call| call.caller.starts_with("settle-fn-")).flat_map(|call| call.faults).collect()
}

/// The settings in which `hostile` differs from `calm`.
fn hostile_settings() -> BTreeSet<String> {
    let calm = json!(Faults::calm());
    let hostile = json!(Faults::hostile());
    hostile.as_object().unwrap().keys().filter(|name| hostile[name] != calm[name]).cloned().collect()
}

async fn fleet(deployment: &Deployment) {
    apply_and_destroy(deployment, &deployment.example("web-fleet"), "5 instance, 1 policy, 1 profile, 1 role").await;
}

async fn function_role(deployment: &Deployment) {
    deployment.existing_function("api").await;
    apply_and_destroy(deployment, &deployment.example("function-role-blue"), "1 function, 2 role").await;
}

async fn bucket_grant(deployment: &Deployment) {
    deployment.existing_bucket("assets").await;
    let spec = deployment.example("bucket-grant").replace("shop-assets", "$NAME-assets");
    apply_and_destroy(deployment, &spec, "1 bucket, 1 role").await;
}

async fn eight_policies(deployment: &Deployment) {
    apply_and_destroy(deployment, &deployment.example("eight-policies"), "8 policy, 1 role").await;
}

/// `settle` never collides with itself, so the test keeps the role busy until settle has tried to write to it.
async fn attachment_beside_another_writer(deployment: &Deployment) {
    let role = deployment.existing_role("app", "ec2.amazonaws.com").await.name;
    let policy = deployment.existing_policy("read").await.arn;
    let spec = format!("attachments: {{app: {{role: {role}, policies: ['{policy}']}}}}");
    let keep_busy = async {
        loop {
            // This changes nothing, and may itself meet a fault.
            let _ = deployment.proxied().iam.untag_role().role_name(&role).tag_keys("absent").send().await;
        }
    };
    let first_attempt = async || deployment.calls_to("AttachRolePolicy").await.pop();
    let other_writer = async {
        tokio::select! {
            _ = eventually("settle tries to attach the policy", first_attempt) => {}
            () = keep_busy => {}
        }
    };
    tokio::join!(other_writer, apply_and_destroy(deployment, &spec, "1 policy, 1 role"));
}

/// The spec does not wait for permissions to settle, so its consumers meet the whole of their lag.
async fn apply_and_destroy(deployment: &Deployment, spec: &str, census: &str) {
    let before = deployment.snapshot().await;

    assert_eq!(deployment.apply(&quick(spec)).await.succeeds()["warnings"], json!([]));
    assert_eq!(deployment.census().await, census);

    deployment.destroy().await.succeeds();
    deployment.assert_back_to(&before).await;
}
