//! `settle sandbox` starts, stops and explains itself.

use std::net::{TcpListener, TcpStream};
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use reqwest::Method;
use settle_e2e::{Outcome, Sandbox, eventually, quick, settle_binary};
use tokio::process::Command;

async fn sandbox(dir: &Path, args: &[&str], variables: &[(&str, &Path)]) -> Outcome {
    let mut command = Command::new(settle_binary());
    command.arg("sandbox").args(args).arg("--dir").arg(dir).envs(variables.iter().copied());
    Outcome::of(command, b"").await
}

#[track_caller]
fn assert_refused(outcome: &Outcome, advice: &str) {
    let words = outcome.stderr.split_whitespace().filter(|word| *word != "│").collect::<Vec<_>>().join(" ");
    assert!(outcome.code != 0 && words.contains(advice), "{outcome:?}");
}

#[tokio::test]
async fn each_obstacle_to_starting_comes_with_advice() {
    let temporary = tempfile::tempdir().unwrap();
    let (dir, absent) = (temporary.path(), temporary.path().join("absent"));
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = busy.local_addr().unwrap().port().to_string();

    assert_refused(&sandbox(dir, &["env"], &[]).await, "start one with");
    assert_refused(&sandbox(dir, &["up", "--port", &port], &[]).await, "Choose another with --port");
    assert_refused(&sandbox(dir, &["up", "--faults", "stormy"], &[]).await, "is not calm, typical, hostile");
    assert_refused(&sandbox(dir, &["up"], &[("SETTLE_FUNCTIONS_DIR", &absent)]).await, "Build them with");
    let no_python = [("SETTLE_PYTHON", &*absent), ("XDG_CACHE_HOME", dir)];
    assert_refused(&sandbox(dir, &["up"], &no_python).await, "needs Python 3.11");
    assert_refused(&sandbox(dir, &["up", "--parameter", "Pausd=true"], &[]).await, "has no parameter 'Pausd'");
}

#[tokio::test]
async fn a_killed_daemon_takes_its_emulator_along_and_is_reported_dead() {
    let running = Sandbox::private(&[]);
    let (dir, emulator) = (&running.state.dir, running.state.emulator.trim_start_matches("http://"));
    assert!(sandbox(dir, &["env"], &[]).await.stdout.contains("export SETTLE_ENDPOINT='http://127.0.0.1:"));
    assert_refused(&sandbox(dir, &["up", "--seed", "9"], &[]).await, "a sandbox with other settings");

    let daemon = std::fs::read_to_string(dir.join("sandbox.pid")).unwrap().parse().unwrap();
    kill(Pid::from_raw(daemon), Signal::SIGKILL).unwrap();

    eventually("the emulator has stopped", async || TcpStream::connect(emulator).err()).await;
    assert_refused(&sandbox(dir, &["env"], &[]).await, "has died");
}

#[tokio::test]
async fn the_deployed_functions_are_real_processes_whose_calls_are_logged_by_name() {
    let sandbox = Sandbox::private(&["--log-all-calls"]);
    let test = sandbox.deployment("real");
    let run = test.apply(&quick(&test.example("web-fleet"))).await.succeeds();

    let calls = test.calls().await;
    assert!(calls.iter().any(|call| call.caller == "settle-fn-create-role" && call.action == "CreateRole"));
    assert!(calls.iter().any(|call| call.caller == "settle-fn-http" && call.service == "dynamodb"));
    assert!(!sandbox.logs(run["id"].as_str().unwrap()).await.is_empty());
    let shown = sandbox.http(Method::GET, &format!("/v1/deployments/{}", test.name)).send().await.unwrap();
    assert_eq!(shown.status(), 200);
    assert_eq!(sandbox.kill_function("settle-fn-create-role"), 1);
}
