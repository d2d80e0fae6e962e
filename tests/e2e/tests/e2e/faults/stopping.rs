//! Ways out of a wait that would not end: the deadline, `cancel` and Ctrl-C.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use settle_e2e::{AwsError, Delay, Deployment, Effect, Faults, IMAGE, Rule, Sandbox, Snapshot, quick, settle_binary};
use tokio::io::{AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Child;
use tokio::task::JoinSet;

use super::{ROLE, SERVER, SERVER_CENSUS, assert_says, stall, step_waiting_for};

const UNSEEN: &str = "EC2 cannot see the profile";

async fn with_endless_delay(label: &str) -> Deployment {
    let server = Deployment::new(label);
    server.faults(Faults::consumers_lag(Delay::seconds(3600.0))).await;
    server
}

#[tokio::test]
async fn the_deadline_ends_a_wait_and_says_what_it_was_for() {
    let server = Sandbox::private(&[]).deployment("deadline");
    let profile = server.existing_profile("new").await;
    let before = server.snapshot().await;
    // The profile is right and fresh, so it is waited for although it is somebody else's.
    let unseen = AwsError::new(400, "InvalidParameterValue", "Invalid IAM Instance Profile name");
    server.rule(Rule::new(Effect::Error(unseen)).action("RunInstances")).await;
    let web = format!("instanceProfile: '{}', imageId: {IMAGE}, instanceType: t3.micro", profile.arn);

    let run =
        server.apply(&format!("instances: {{web: {{{web}}}}}\noptions: {{settle: 0s, deadline: 20s}}")).await.exits(1);

    let error = &run["error"];
    assert_eq!([&run["status"], &error["kind"], &error["resource"]], ["failed", "deadline", "instances.web"]);
    assert_says(error, &[UNSEEN, "InvalidParameterValue", "`deadline: 20m`"]);
    server.assert_back_to(&before).await;
}

#[tokio::test]
async fn a_run_says_what_it_waits_for_and_since_when_and_cancel_ends_the_wait() {
    let server = with_endless_delay("cancel").await;
    server.start(&quick(SERVER)).await;
    let step = step_waiting_for(&server, UNSEEN).await;
    assert_eq!(step["resource"], "instances.web");
    assert!(step["waitingSince"].is_string(), "{step}");

    let run = server.command("cancel", &[]).await.succeeds();

    assert_eq!([&run["status"], &run["error"]["kind"]], ["cancelled", "cancelled"]);
    server.assert_back_to(&Snapshot::new()).await;
}

#[tokio::test]
async fn cancel_is_refused_after_the_commit() {
    let shop = Deployment::new("late");
    shop.apply(&quick(ROLE)).await.succeeds();
    let deletion = stall(&shop, "DeleteRole").await;
    shop.start(&quick(&ROLE.replace("app", "next"))).await;
    deletion.wait_until_fired().await;

    assert_says(&shop.command("cancel", &[]).await.exits(2), &["has committed"]);

    deletion.release().await;
    shop.finish().await.succeeds();
    assert_eq!(shop.census().await, "1 role");
}

#[tokio::test]
async fn the_first_ctrl_c_cancels_and_follows_the_rollback() {
    let server = with_endless_delay("ctrl-c").await;
    let apply = apply_until_it_waits(&server, &[]).await;

    interrupt(&apply);

    let (code, run) = end_of(apply).await;
    assert_eq!((code, run["status"].as_str()), (1, Some("cancelled")));
    server.assert_back_to(&Snapshot::new()).await;
}

#[tokio::test]
async fn the_second_ctrl_c_detaches_and_the_rollback_goes_on() {
    let server = with_endless_delay("ctrl-c").await;
    let deletion = stall(&server, "DeleteRole").await;
    let apply = apply_until_it_waits(&server, &[]).await;
    interrupt(&apply);
    deletion.wait_until_fired().await;

    interrupt(&apply);

    let (code, detached) = end_of(apply).await;
    assert_eq!(code, 130);
    assert_eq!(server.command("status", &[]).await.json["status"], "rolling_back");
    deletion.release().await;
    let words: Vec<_> = detached["reattach"].as_str().unwrap().split(' ').skip(1).collect();
    assert_eq!(server.sandbox.settle(&words, "").await.exits(1)["status"], "cancelled");
    server.assert_back_to(&Snapshot::new()).await;
}

#[tokio::test]
async fn when_the_network_goes_the_command_says_how_to_reattach_and_the_run_goes_on() {
    let server = with_endless_delay("offline").await;
    let emulator = server.sandbox.state.emulator.trim_start_matches("http://").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = server.sandbox.output("Endpoint").replace(&emulator, &listener.local_addr().unwrap().to_string());
    let network = tokio::spawn(relay(listener, emulator));
    let apply = apply_until_it_waits(&server, &["--endpoint", &endpoint]).await;

    network.abort();

    let (code, lost) = end_of(apply).await;
    assert_eq!(code, 6);
    assert_says(&lost["reattach"], &["settle status", &server.name, "--follow"]);
    server.faults(Faults::calm()).await;
    server.finish().await.succeeds();
    assert_eq!(server.census().await, SERVER_CENSUS);
}

async fn relay(listener: TcpListener, target: String) {
    let mut connections = JoinSet::new();
    while let Ok((mut near, _)) = listener.accept().await {
        let mut far = TcpStream::connect(&target).await.unwrap();
        connections.spawn(async move { copy_bidirectional(&mut near, &mut far).await });
    }
}

async fn apply_until_it_waits(server: &Deployment, flags: &[&str]) -> Child {
    let mut command = server.sandbox.command(settle_binary());
    command.args(["--json", "apply", "-", "--yes"]).args(flags);
    let mut apply = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    apply.stdin.take().unwrap().write_all(server.spec(&quick(SERVER)).as_bytes()).await.unwrap();
    step_waiting_for(server, UNSEEN).await;
    apply
}

fn interrupt(child: &Child) {
    kill(Pid::from_raw(child.id().unwrap().try_into().unwrap()), Signal::SIGINT).unwrap();
}

async fn end_of(child: Child) -> (i32, Value) {
    let output = child.wait_with_output().await.unwrap();
    let json = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code().unwrap(), json)
}
