//! New instances: unknown to some replicas at first, then pending.

use std::collections::HashMap;
use std::sync::Mutex;

use roxmltree::Node;
use tokio::time::Instant;

use crate::aws_error::AwsError;
use crate::exchange::Exchange;
use crate::lag::Fact;
use crate::mutex::lock;
use crate::reply::Reply;
use crate::request::Request;
use crate::xml;

const PENDING: &str = "<instanceState><code>0</code><name>pending</name></instanceState>";

/// The launches that passed through the proxy, by instance id and by association id.
#[derive(Default)]
pub struct Instances(Mutex<HashMap<String, Launch>>);

#[derive(Clone)]
struct Launch {
    subject: String,
    running_from: Instant,
}

impl Instances {
    pub fn note_launch(&self, exchange: &Exchange, reply: &Reply) {
        let launch = Launch { subject: exchange.subject.clone(), running_from: Instant::now() + exchange.faults.boot };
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

    pub fn origin_of(&self, id: &str) -> String {
        lock(&self.0).get(id).map(|launch| launch.subject.clone()).unwrap_or_default()
    }

    pub fn is_booting(&self, id: &str) -> bool {
        lock(&self.0).get(id).is_some_and(|launch| Instant::now() < launch.running_from)
    }

    /// Refuses a call that names an instance which its replica has not heard of.
    pub fn check_known(&self, exchange: &Exchange) -> Result<(), AwsError> {
        let request = &exchange.request;
        let mut ids = request.list("InstanceId").into_iter().chain(request.param("InstanceId"));
        match ids.find(|id| is_unknown(exchange, id)) {
            Some(id) => {
                Err(AwsError::new(400, "InvalidInstanceID.NotFound", format!("The instance ID '{id}' does not exist")))
            }
            None => Ok(()),
        }
    }

    /// A list of instances without those that the replica has not heard of, and with the booting ones pending.
    pub fn as_seen(&self, exchange: &Exchange, reply: Reply) -> Reply {
        let request = &exchange.request;
        let is_launch = request.action == "RunInstances";
        let edit = |item: Node<'_, '_>| {
            let id = xml::text_of(item, "instanceId");
            let state = xml::named(item, "instanceState").next()?;
            let is_pending = self.is_booting(id) && xml::text_of(state, "name") == "running";
            if !is_launch && (is_unknown(exchange, id) || (is_pending && leaves_out_pending(request))) {
                return Some((item.range(), String::new()));
            }
            is_pending.then(|| (state.range(), PENDING.to_owned()))
        };
        let body =
            xml::edit(&reply.text(), |root| root.children().flat_map(|set| set.children()).filter_map(edit).collect());
        reply.with_body(body)
    }
}

fn is_unknown(exchange: &Exchange, id: &str) -> bool {
    exchange.is_news(Fact::Exists(id.to_owned()), |faults| faults.ec2_reads)
}

fn leaves_out_pending(request: &Request) -> bool {
    if request.action == "DescribeInstanceStatus" {
        return request.text("IncludeAllInstances") != "true";
    }
    let mut filters = (1..).map_while(|index| Some((index, request.param(&format!("Filter.{index}.Name"))?)));
    filters.any(|(index, name)| {
        name == "instance-state-name" && !request.list(&format!("Filter.{index}.Value")).contains(&"pending")
    })
}
