//! What release 0.1.0 offered to other crates. A path, field or variant that is lost stops this from compiling.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use settle_proxy::{
    AwsError, Call, Config, Control, Delay, Effect, Faults, Rule, RuleStatus, Scenario, Subjects, serve,
};
use tokio::net::TcpListener;

#[test]
fn every_effect_keeps_its_name_in_rust_and_in_json() {
    let second = Duration::from_secs(1);
    let error = AwsError { status: 500, code: "Broken".into(), message: "sorry".into() };
    assert_eq!(error, AwsError::new(500, "Broken", "sorry"));
    for (effect, json) in [
        (Effect::Error(error), r#"{"error":{"status":500,"code":"Broken","message":"sorry"}}"#),
        (Effect::Deny, r#""deny""#),
        (Effect::DenyByBoundary, r#""denyByBoundary""#),
        (Effect::DenyByServiceControlPolicy, r#""denyByServiceControlPolicy""#),
        (Effect::ExpiredToken, r#""expiredToken""#),
        (Effect::NoCapacity, r#""noCapacity""#),
        (Effect::Throttle, r#""throttle""#),
        (Effect::ConcurrentModification, r#""concurrentModification""#),
        (Effect::Drop, r#""drop""#),
        (Effect::LoseReply, r#""loseReply""#),
        (Effect::LandLate(second), r#"{"landLate":"1s"}"#),
        (Effect::Slow(second), r#"{"slow":"1s"}"#),
        (Effect::Hold, r#""hold""#),
        (Effect::HoldReply, r#""holdReply""#),
        (Effect::LaunchWithoutProfile, r#""launchWithoutProfile""#),
        (Effect::FailUpdate("EniLimitExceeded".into()), r#"{"failUpdate":"EniLimitExceeded"}"#),
    ] {
        assert_eq!(serde_json::to_string(&effect).unwrap(), json);
    }
}

#[test]
fn the_settings_keep_their_fields_and_constructors() {
    let delay = Delay { min: Duration::from_secs(1), max: Duration::from_secs(1) };
    let faults = Faults {
        ec2_profile: delay,
        ec2_role: Delay::seconds(1.0),
        lambda_role: Delay::between(1.0, 1.0),
        principals: Delay::try_from(String::from(delay)).unwrap(),
        iam_reads: Delay::NONE,
        iam_writes: Delay::NONE,
        iam_deletes: Delay::NONE,
        ec2_reads: Delay::NONE,
        tail_rate: 0.0,
        write_time: Duration::ZERO,
        lambda_update: Duration::ZERO,
        boot: Duration::ZERO,
        throttle_rate: 0.0,
        lost_reply_rate: 0.0,
        page_size: 5,
        policies_per_role: 10,
        policies_per_user: 10,
        policies_per_group: 10,
        trust_policy_size: 2048,
        check_invocations: true,
    };
    assert_eq!(faults, Faults::consumers_lag(delay));
    assert_eq!(Faults::preset("typical"), Some(Faults::typical()));
    assert_eq!(Faults::preset("hostile"), Some(Faults::hostile()));
    let scenario = Scenario { faults: Faults::default(), scopes: BTreeMap::new(), rules: Vec::new() };
    assert_eq!(scenario, Scenario::from(Faults::calm()));
    assert_eq!(scenario, "{}".parse().unwrap());
}

#[test]
fn a_logged_call_keeps_its_fields() {
    let subjects =
        Subjects { principal: None, boundary: None, profile: None, profile_role: None, instances: BTreeMap::new() };
    let line = r#"{"sequence": 1, "startedMs": 2, "endedMs": 3, "caller": "test", "service": "iam", "action": "TagRole",
        "parameters": {"RoleName": "app"}, "write": true, "status": 200, "error": null, "message": null,
        "unanswered": false, "rule": 4}"#;
    let call = Call { subjects: Some(subjects), ..serde_json::from_str(line).unwrap() };

    assert_eq!([call.sequence, call.started_ms, call.ended_ms, call.status.into()], [1, 2, 3, 200]);
    assert_eq!([&call.caller, &call.service, &call.action], ["test", "iam", "TagRole"]);
    assert_eq!(call.parameter("RoleName"), call.parameters["RoleName"].as_str());
    assert_eq!(call.rule, Some(4));
    assert!(call.write && call.succeeded() && !call.unanswered && call.error.is_none() && call.message.is_none());
}

#[tokio::test]
async fn a_proxy_is_served_and_controlled() {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let control = Control::new(&address).unwrap();
    let config = Config {
        // Only control routes are called, so nothing is forwarded.
        upstream: address,
        account: "123456789012".into(),
        seed: 0,
        scenario: Scenario::default(),
        call_log: None,
        logs_subjects: false,
    };
    tokio::spawn(serve(listener, config));

    assert_eq!(control.set_faults("shop", &Faults::typical()).await.unwrap(), Faults::typical());
    assert_eq!(control.clear_faults("shop").await.unwrap(), Faults::calm());
    assert!(control.calls("", 0).await.unwrap().is_empty());

    let built = Rule::new(Effect::Hold).service("iam").action("TagRole").caller("test").containing("shop");
    let added = control.add_rule(&built.writes_only().nth(2).times(3)).await.unwrap();
    control.release_rule(added.id).await.unwrap();
    let RuleStatus { id, rule, matched, fired, released } = control.rule(added.id).await.unwrap();
    assert!(id == added.id && matched == 0 && fired == 0 && released);
    let expected = Rule {
        effect: Effect::Hold,
        service: Some("iam".into()),
        action: Some("TagRole".into()),
        caller: Some("test".into()),
        contains: vec!["shop".into()],
        writes_only: true,
        from: 2,
        times: Some(3),
    };
    assert_eq!(rule, expected);
}
