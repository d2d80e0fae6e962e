//! Functions that die in mid-step, and a day on which everything goes wrong a little.

use serde_json::json;
use settle_e2e::{Deployment, Effect, Rule, Sandbox, Snapshot, quick};

use super::{SERVER, SERVER_CENSUS};

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_function_killed_between_its_write_and_its_journal_makes_no_twin() {
    let survive = async |action: &str, binary: &str| {
        let server = Sandbox::private(&[]).deployment("killed");
        kill_during(&server, action, binary).await;

        server.finish().await.succeeds();

        assert_eq!(server.calls_to(action).await.len(), 2, "{action} is made again, and finds its own work");
        assert_eq!(server.census().await, SERVER_CENSUS);
        server.destroy().await.succeeds();
        server.assert_back_to(&Snapshot::new()).await;
    };
    tokio::join!(survive("CreateRole", "settle-fn-create-role"), survive("RunInstances", "settle-fn-launch-instance"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_rollback_finds_the_instance_that_a_killed_function_never_recorded() {
    let server = Sandbox::private(&[]).deployment("killed");
    kill_during(&server, "RunInstances", "settle-fn-launch-instance").await;

    let run = server.command("cancel", &[]).await.succeeds();

    assert_eq!(run["status"], "cancelled");
    server.assert_back_to(&Snapshot::new()).await;
}

#[cfg(target_os = "linux")]
async fn kill_during(server: &Deployment, action: &str, binary: &str) {
    let held = server.rule(Rule::new(Effect::HoldReply).action(action).times(1)).await;
    server.start(&quick(SERVER)).await;
    settle_e2e::eventually("the write is made", async || server.calls_to(action).await.pop()).await;
    assert_eq!(server.sandbox.kill_function(binary), 1);
    held.release().await;
}

#[tokio::test]
async fn under_hostile_faults_deployments_come_and_go_with_nothing_left_over() {
    let sandbox = Sandbox::private(&["--faults", "hostile"]);
    let all = sandbox.deployment("hostile");
    let (fleet, orders, reader) = (all.child("fleet"), all.child("orders"), all.child("reader"));
    tokio::join!(orders.existing_function("api"), reader.existing_bucket("assets"));
    let before = all.snapshot().await;
    let grant = reader.example("bucket-grant").replace("shop-assets", "$NAME-assets");
    let life = async |deployment: &Deployment, spec: String, census: &str| {
        assert_eq!(deployment.apply(&spec).await.succeeds()["warnings"], json!([]));
        assert_eq!(deployment.census().await, census);
        deployment.destroy().await.succeeds();
    };

    tokio::join!(
        life(&fleet, fleet.example("web-fleet"), "5 instance, 1 policy, 1 profile, 1 role"),
        life(&orders, orders.example("function-role-blue"), "1 function, 2 role"),
        life(&reader, grant, "1 bucket, 1 role"),
    );

    all.assert_back_to(&before).await;
    let lags = ["Invalid principal", "cannot be assumed", "Invalid IAM Instance Profile", "no associated IAM Roles"];
    let mut errors = all.calls().await.into_iter().filter_map(|call| call.message);
    assert!(errors.any(|error| lags.iter().any(|lag| error.contains(lag))), "no consumer lagged");
}
