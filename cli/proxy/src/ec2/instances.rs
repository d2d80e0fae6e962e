//! New instances: unknown to some replicas at first, then pending.

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::time::Instant;

use crate::{
    aws_error::AwsError,
    exchange::Exchange,
    lag::{Fact, Lag},
    mutex::lock,
    reply::Reply,
    request::Request,
    xml,
};

const PENDING: &str = "<instanceState><code>0</code><name>pending</name></instanceState>";

/// The launches that passed through the proxy, by instance id and by association id.
#[derive(Default)]
pub struct Instances(Mutex<HashMap<String, Launch>>);

#[derive(Clone)]
struct Launch {
    search_text: String,
    running_from: Instant,
}

impl Instances {
    pub fn note_launch(&self, exchange: &Exchange, reply: &Reply) {
        let launch =
            Launch { search_text: exchange.search_text.clone(), running_from: Instant::now() + exchange.faults.boot };
        for id in reply.fields("instanceId") {
            exchange.proxy.changes.record(Fact::Exists(id.clone()), exchange.change());
            lock(&self.0).insert(id, launch.clone());
        }
    }

    pub fn note_associations(&self, reply: &Reply) {
        let mut launches = lock(&self.0);
        for (association, instance) in reply.fields("associationId").into_iter().zip(reply.fields("instanceId")) {
            if let Some(launch) = launches.get(&instance).cloned() {
                launches.insert(association, launch);
            }
        }
    }

    pub fn launch_text(&self, id: &str) -> String {
        lock(&self.0).get(id).map(|launch| launch.search_text.clone()).unwrap_or_default()
    }

    /// The name of the instance's state, which is `pending` while it boots.
    pub async fn state_of(&self, exchange: &Exchange, id: &str) -> Result<Option<String>, AwsError> {
        let params = [("InstanceId.1", id), ("IncludeAllInstances", "true")];
        let status = exchange.proxy.upstream.ec2(&exchange.request.region, "DescribeInstanceStatus", &params).await?;
        let state = status.field("name");
        if state.as_ref().is_some_and(|state| self.is_booting(id, state)) {
            exchange.note_fault("boot");
            return Ok(Some("pending".into()));
        }
        Ok(state)
    }

    /// A list of instances without those that the replica has not seen yet, and with the booting ones pending.
    pub fn as_seen(&self, exchange: &Exchange, reply: Reply) -> Reply {
        let is_launch = exchange.request.action == "RunInstances";
        let body = xml::edit(&reply.text(), |root| {
            let mut edits = Vec::new();
            for item in root.children().flat_map(|set| set.children()) {
                let Some(state) = xml::named(item, "instanceState").next() else { continue };
                let id = xml::text_of(item, "instanceId");
                if !is_launch && exchange.meets_lag(Lag::Ec2Reads, &Fact::Exists(id.to_owned())) {
                    edits.push(xml::replace(item, ""));
                } else if self.is_booting(id, xml::text_of(state, "name")) {
                    exchange.note_fault("boot");
                    let is_left_out = !is_launch && leaves_out_pending(&exchange.request);
                    edits.push(if is_left_out { xml::replace(item, "") } else { xml::replace(state, PENDING) });
                }
            }
            edits
        });
        reply.with_body(body)
    }

    /// The emulator reports a new instance as `running` at once.
    fn is_booting(&self, id: &str, reported_state: &str) -> bool {
        reported_state == "running" && lock(&self.0).get(id).is_some_and(|launch| Instant::now() < launch.running_from)
    }
}

fn leaves_out_pending(request: &Request) -> bool {
    if request.action == "DescribeInstanceStatus" {
        return request.text("IncludeAllInstances") != "true";
    }
    let names = (1..).map_while(|index| request.param(&format!("Filter.{index}.Name")));
    (1..).zip(names).any(|(index, name)| {
        name == "instance-state-name" && !request.list(&format!("Filter.{index}.Value")).contains(&"pending")
    })
}
