//! What a run and an idle month would cost, from counted use and the list prices of us-east-1.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use settle_e2e::{Call, Sandbox};

use crate::{
    functions::configurations,
    report::Report,
    setting::{delayed, sandbox_with_latency},
    trial::{Trial, now_ms},
    work,
};

// Dollars.
const TRANSITION: f64 = 0.025 / 1e3;
const GB_SECOND: f64 = 0.000_016_666_7;
const INVOCATION: f64 = 0.20 / 1e6;
const API_REQUEST: f64 = 1.00 / 1e6;
const WRITE_UNIT: f64 = 0.625 / 1e6;
const READ_UNIT: f64 = 0.125 / 1e6;
const LOG_BYTE: f64 = 0.50 / 1e9;

const MINUTES_A_MONTH: f64 = 30.0 * 24.0 * 60.0;
/// What the template's schedules do each minute.
const EACH_MINUTE: [(&str, &str); 2] = [("reaper", "sweep"), ("drift", "due")];

pub async fn measure(report: &Report) {
    let sandbox = &sandbox_with_latency().await;
    let deployment = delayed(sandbox, 8.0).await;
    Trial::settle(&deployment, &work::fleet()).await.succeeded();
    let transitions = deployment.footprint().await.transitions;
    let usage = Usage::since(sandbox, &[], 0).await;
    let cents = (usage.dollars() + transitions as f64 * TRANSITION) * 100.0;
    report.note("cost of a run at 8 s of delay", format!("{cents:.3} cents"), None);
    let Usage { invocations, api_requests, gb_seconds, table_requests, write_units, read_units, .. } = usage;
    let counted = format!(
        "{transitions} transitions; {invocations} invocations ({api_requests} of the API), {gb_seconds:.2} GB-s; \
         {table_requests} table requests, {write_units} write and {read_units} read units"
    );
    report.note("… counted from", counted, None);

    // The second minute finds the functions warm, as a schedule keeps them.
    idle_minute(sandbox).await;
    let month = idle_minute(sandbox).await.dollars() * MINUTES_A_MONTH;
    report.note("an idle month's schedules", format!("${month:.2}"), None);
}

async fn idle_minute(sandbox: &Sandbox) -> Usage {
    let (lines, start_ms) = (sandbox.logs("").await, now_ms());
    for (function, schedule) in EACH_MINUTE {
        let invoke = sandbox.direct.lambda.invoke().function_name(format!("settle-fn-{function}"));
        let reply = invoke.payload(json!({"schedule": schedule}).to_string().into_bytes().into()).send().await;
        assert_eq!(reply.expect(function).function_error, None);
    }
    Usage::since(sandbox, &lines, start_ms).await
}

#[derive(Default)]
struct Usage {
    invocations: usize,
    api_requests: usize,
    gb_seconds: f64,
    log_bytes: usize,
    table_requests: usize,
    write_units: usize,
    read_units: usize,
}

impl Usage {
    async fn since(sandbox: &Sandbox, earlier_lines: &[String], start_ms: u64) -> Self {
        let (mut usage, functions) = (Self::default(), configurations(sandbox).await);
        for line in sandbox.logs("").await.into_iter().filter(|line| !earlier_lines.contains(line)) {
            usage.log_bytes += line.len();
            let line: Value = serde_json::from_str(&line).unwrap_or_default();
            if let (Some(name), Some(millis)) = (line["span"]["function"].as_str(), line["milliseconds"].as_f64()) {
                let megabytes = functions[&format!("settle-fn-{name}")].memory_size.expect("a memory size");
                usage.invocations += 1;
                usage.api_requests += usize::from(name == "http");
                // Lambda rounds up, and the log rounds down.
                usage.gb_seconds += (millis + 1.0) / 1000.0 * f64::from(megabytes) / 1024.0;
            }
        }
        assert!(usage.invocations > 0, "the log shows no invocation");
        let mut table = Table::default();
        for call in sandbox.proxy.calls("", 0).await.expect("the call log") {
            if call.service == "dynamodb" {
                let (write_units, read_units) = table.replay(&call);
                if call.started_ms >= start_ms {
                    usage.table_requests += 1;
                    usage.write_units += write_units;
                    usage.read_units += read_units;
                }
            }
        }
        usage
    }

    fn dollars(&self) -> f64 {
        let counts = [
            (self.invocations, INVOCATION),
            (self.api_requests, API_REQUEST),
            (self.log_bytes, LOG_BYTE),
            (self.write_units, WRITE_UNIT),
            (self.read_units, READ_UNIT),
        ];
        self.gb_seconds * GB_SECOND + counts.iter().map(|(count, price)| *count as f64 * price).sum::<f64>()
    }
}

/// The size of each item. The log holds no replies, so what a read returned is worked out from the writes before it.
#[derive(Default)]
struct Table(BTreeMap<(String, String), usize>);

impl Table {
    /// Gives the call's write units and read units.
    fn replay(&mut self, call: &Call) -> (usize, usize) {
        let request = &call.parameters;
        let read = |bytes: usize| (0, bytes.div_ceil(4096).max(1));
        match call.action.as_str() {
            "PutItem" | "DeleteItem" => (self.write(request), 0),
            "TransactWriteItems" => {
                let items = request["TransactItems"].as_array().into_iter().flatten();
                let writes = items.filter_map(|item| item.as_object()?.values().next()?.as_object());
                (writes.map(|write| 2 * self.write(write)).sum(), 0)
            }
            "GetItem" => read(self.0.get(&key(&request["Key"])).copied().unwrap_or(0)),
            "Query" => {
                let value = |name: &str| request["ExpressionAttributeValues"][name]["S"].as_str().unwrap_or_default();
                let found =
                    self.0.iter().filter(|((pk, sk), _)| pk == value(":pk") && sk.starts_with(value(":prefix")));
                read(found.map(|(_, bytes)| bytes).sum())
            }
            other => panic!("{other} has no price here, and no request may scan the table"),
        }
    }

    fn write(&mut self, request: &Map<String, Value>) -> usize {
        let bytes = match request.get("Item") {
            Some(item) => {
                let bytes = settle_e2e::item_bytes(item);
                bytes.max(self.0.insert(key(item), bytes).unwrap_or(0))
            }
            None => self.0.remove(&key(&request["Key"])).unwrap_or(0),
        };
        bytes.div_ceil(1024).max(1)
    }
}

fn key(item: &Value) -> (String, String) {
    let text = |name: &str| item[name]["S"].as_str().unwrap_or_default().to_owned();
    (text("pk"), text("sk"))
}
