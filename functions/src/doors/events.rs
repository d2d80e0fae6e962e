//! Requests on the installation's bus, such as `Apply Requested`.

use aws_lambda_events::eventbridge::EventBridgeEvent;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use settle_core::{
    Caller, Env, Fault, Kind, Time,
    api::{Door, Reason, Rejection},
    desk::{self, ApplyOptions, Order, Request},
    history::{self, Revision},
};
use settle_spec::Inputs;

use crate::{
    logs,
    runtime::{Failure, Function, Reply, parse},
};

/// On an error Lambda tries again, and in the end moves the event to the dead-letter queue.
pub fn handle<'a>(function: &'a Function, event: &'a str) -> Reply<'a> {
    Box::pin(async move {
        let event: Event = parse(event).map_err(Failure::unreadable)?;
        let identity = event.account.clone().unwrap_or_default();
        let env = &function.env.for_caller(Caller { door: Door::EventBridge, identity, account: None });
        match request(env, &event).await {
            Ok((request, options)) => {
                let deployment = request.deployment.clone();
                match desk::submit_with(env, request, options).await {
                    Ok(run) => logs::set_run(&run.deployment, &run.id),
                    Err(rejection) => reject(env, &event, Some(deployment), rejection).await?,
                }
            }
            Err(rejection) => reject(env, &event, None, rejection).await?,
        }
        Ok(json!({}))
    })
}

type Event = EventBridgeEvent<Box<RawValue>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Detail {
    name: Option<String>,
    spec: Option<Value>,
    #[serde(default)]
    vars: Value,
    /// The run whose spec a rollback applies.
    to: Option<String>,
    #[serde(default)]
    skip_bake: bool,
    idempotency_key: Option<String>,
    sequence: Option<i64>,
    expect: Option<String>,
}

async fn request(env: &Env, event: &Event) -> Result<(Request, ApplyOptions), Rejection> {
    let invalid = |why: &str| Kind::Invalid.fault(format!("the detail of {:?}: {why}", event.detail_type));
    let detail: Detail = parse(event.detail.get()).map_err(|why| invalid(&why))?;
    let stored = match (event.detail_type.as_str(), detail.to) {
        ("Rollback Requested", to) => Some(to.map_or(Revision::Previous, Revision::OfRun)),
        (_, Some(_)) => return Err(invalid("only Rollback Requested takes `to`").into()),
        ("Repair Requested", None) => Some(Revision::Committed),
        (_, None) => None,
    };
    let (name, order) = match (event.detail_type.as_str(), detail.spec, detail.name, &stored) {
        ("Apply Requested", Some(spec), name, _) => {
            let inputs = Inputs { vars: settle_spec::vars_from_value(&detail.vars)?, read_file: None };
            let spec = settle_spec::parse_value_with(&spec, &desk::context(env, name.as_deref()), &inputs)?;
            (spec.name.clone(), Order::Apply(Box::new(spec)))
        }
        ("Apply Requested", None, ..) => return Err(invalid("`spec` is missing").into()),
        ("Destroy Requested", None, Some(name), _) => (name, Order::Destroy),
        (_, None, Some(name), Some(revision)) => {
            let spec = history::spec_to_apply(env, &name, revision).await?;
            (name, Order::Apply(Box::new(spec)))
        }
        ("Destroy Requested", ..) | (.., Some(_)) => return Err(invalid("it takes `name`, and no `spec`").into()),
        _ => {
            let why =
                "the detail types are Apply Requested, Destroy Requested, Rollback Requested and Repair Requested";
            return Err(invalid(why).into());
        }
    };
    // An event names no principal. EventBridge sets the account, but the sender chooses the source.
    let sender = format!("events:{}:{}", event.account.as_deref().unwrap_or_default(), event.source);
    let mut request = Request::new(name, order, Door::EventBridge, sender);
    request.idempotency_key = detail.idempotency_key.or(event.id.clone());
    request.sequence = detail.sequence;
    request.sent_at = event.time.and_then(|time| time.timestamp_millis().try_into().ok()).map(Time);
    request.expect = detail.expect;
    Ok((request, ApplyOptions { skip_bake: detail.skip_bake, stored, hold: None }))
}

/// Publishes the rejection. If the sender is not at fault it fails instead, so that the request is not lost.
async fn reject(env: &Env, event: &Event, deployment: Option<String>, rejection: Rejection) -> Result<(), Failure> {
    if is_our_failure(&rejection) {
        return Err(Failure::unhandled(rejection));
    }
    // The message is not logged, because it may quote the spec.
    tracing::info!(eventId = event.id, deployment, kind = ?rejection.fault.kind, "rejected");
    let events = env.events.as_deref().expect("this door's row connects Events");
    let detail = rejection_detail(event, deployment, &rejection.fault);
    events.publish("Request Rejected", &detail).await.map_err(Failure::unhandled)
}

fn is_our_failure(Rejection { reason, fault }: &Rejection) -> bool {
    *reason == Reason::Unavailable
        || fault.aws_code.is_some()
        || matches!(fault.kind, Kind::Internal | Kind::Credentials)
}

/// Holds what the sender can recognise its request by, and never the spec.
fn rejection_detail(event: &Event, deployment: Option<String>, fault: &Fault) -> Value {
    let detail: Value = serde_json::from_str(event.detail.get()).unwrap_or_default();
    let short = |value: &Value| value.as_str().filter(|text| text.len() <= 1024).map(str::to_owned);
    json!({
        "eventId": event.id,
        "source": event.source,
        "detailType": event.detail_type,
        "deployment": short(&deployment.into()).or(short(&detail["name"])).or(short(&detail["spec"]["name"])),
        "idempotencyKey": short(&detail["idempotencyKey"]).or(event.id.clone()),
        "sequence": detail["sequence"].as_i64(),
        "error": fault,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fakes::{Cloud, function};

    fn event(detail_type: &str, detail: Value) -> String {
        let (account, time) = ("123456789012", "2026-03-01T10:00:00Z");
        json!({"id": "e1", "detail-type": detail_type, "source": "ci", "account": account, "time": time, "detail": detail})
            .to_string()
    }

    #[tokio::test]
    async fn an_event_becomes_a_request_whose_key_defaults_to_the_events_id() {
        let (function, _) = function();
        let request = async |text: String| request(&function.env, &parse(&text).unwrap()).await.unwrap().0;
        let apply =
            request(event("Apply Requested", json!({"spec": "name: shop", "sequence": 7, "expect": "ab"}))).await;
        assert!(matches!(apply.order, Order::Apply(spec) if spec.name == "shop"));
        assert_eq!(
            (apply.idempotency_key.unwrap(), apply.sequence, apply.expect.unwrap()),
            ("e1".into(), Some(7), "ab".into())
        );
        assert_eq!(apply.sent_at.unwrap().to_string(), "2026-03-01T10:00:00.000Z");
        assert_eq!(apply.requested_by, "events:123456789012:ci");

        let destroy = request(event("Destroy Requested", json!({"name": "shop", "idempotencyKey": "mine"}))).await;
        assert!(matches!(destroy.order, Order::Destroy));
        assert_eq!([destroy.deployment, destroy.idempotency_key.unwrap()], ["shop", "mine"]);
    }

    #[tokio::test]
    async fn a_bad_request_is_rejected_with_its_cause_and_starts_nothing() {
        for (detail_type, detail, cause) in [
            ("Apply Requested", json!({"name": "shop"}), "`spec` is missing"),
            ("Apply Requested", json!({"spec": {"name": "shop", "rolez": {}}}), "rolez"),
            ("Apply Requested", json!({"spec": {"name": "shop"}, "sequense": 1}), "sequense"),
            ("Destroy Requested", json!({"name": "shop", "sequence": "one"}), "sequence"),
            ("Apply Requested", json!({"spec": {"name": "shop"}, "vars": {"stage": {}}}), "vars.stage"),
            ("Apply Requested", json!({"spec": {"name": "shop"}, "to": "a1"}), "only Rollback Requested takes `to`"),
            ("Rollback Requested", json!({"name": "shop"}), "there is no deployment shop"),
            ("Repair Requested", json!({"name": "shop", "spec": {}}), "no `spec`"),
        ] {
            let (function, cloud) = function();
            handle(&function, &event(detail_type, detail)).await.unwrap();
            let Cloud { published, started, .. } = &*cloud.state();
            let [(detail_type, detail)] = &published[..] else { panic!("published {published:?}") };
            assert_eq!((detail_type.as_str(), &detail["deployment"]), ("Request Rejected", &json!("shop")));
            assert!(detail["error"]["message"].as_str().unwrap().contains(cause), "{detail}");
            assert!(started.is_empty());
        }
    }

    #[tokio::test]
    async fn a_request_that_cannot_be_recorded_is_an_error_and_no_rejection() {
        let (function, cloud) = function();
        cloud.state().table = crate::fakes::Health::Down;
        let failure =
            handle(&function, &event("Apply Requested", json!({"spec": {"name": "shop"}}))).await.unwrap_err();
        assert!(failure.message.contains("the table is down"), "{failure:?}");
        assert!(cloud.state().published.is_empty());
    }
}
