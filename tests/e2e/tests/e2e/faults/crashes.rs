//! Functions that die in mid-step.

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
