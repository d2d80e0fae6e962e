//! `RunInstances` and its client token.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::{Map, Value};

use super::{
    checks::{check_profile, end_dry_run},
    instances::Instances,
};
use crate::{aws_error::AwsError, exchange::Exchange, mutex::lock, reply::Reply, rules::Effect};

const MAX_TOKEN_LENGTH: usize = 64;

/// What each token was first used for, by zone and token.
#[derive(Default)]
pub struct Tokens(Mutex<HashMap<String, Binding>>);

#[derive(Clone)]
struct Binding {
    params: Map<String, Value>,
    /// `None` if the launch was refused for capacity.
    launch: Option<Reply>,
}

pub async fn run_instances(exchange: &Exchange, tokens: &Tokens, instances: &Instances) -> Result<Reply, AwsError> {
    let Some(key) = token_key(exchange).await? else { return launch(exchange, instances).await };
    let _token_lock = exchange.proxy.locks.wait_for(&key).await;
    if let Some(first) = tokens.earlier_launch(&key, exchange)? {
        return repeat(exchange, instances, first).await;
    }
    let reply = launch(exchange, instances).await?;
    if reply.is_success() {
        lock(&tokens.0).insert(key, Binding { params: exchange.request.params.clone(), launch: Some(reply.clone()) });
    }
    Ok(reply)
}

impl Tokens {
    pub async fn bind(&self, exchange: &Exchange) -> Result<(), AwsError> {
        if let Some(key) = token_key(exchange).await? {
            self.earlier_launch(&key, exchange)?;
            lock(&self.0).entry(key).or_insert(Binding { params: exchange.request.params.clone(), launch: None });
        }
        Ok(())
    }

    /// Fails if the token was first used with other parameters.
    fn earlier_launch(&self, key: &str, exchange: &Exchange) -> Result<Option<Reply>, AwsError> {
        match lock(&self.0).get(key) {
            Some(binding) if binding.params != exchange.request.params => Err(AwsError::new(
                400,
                "IdempotentParameterMismatch",
                "Arguments on this idempotent request are inconsistent with arguments used in previous request(s).",
            )),
            binding => Ok(binding.and_then(|binding| binding.launch.clone())),
        }
    }
}

async fn launch(exchange: &Exchange, instances: &Instances) -> Result<Reply, AwsError> {
    check_profile(exchange).await?;
    end_dry_run(exchange)?;
    let reply = if exchange.effect == Some(Effect::LaunchWithoutProfile) {
        exchange.proxy.upstream.forward(&exchange.request.without("IamInstanceProfile.")).await?
    } else {
        exchange.forward().await?
    };
    instances.note_launch(exchange, &reply);
    Ok(instances.as_seen(exchange, reply))
}

async fn repeat(exchange: &Exchange, instances: &Instances, first: Reply) -> Result<Reply, AwsError> {
    let instance = first.field("instanceId").unwrap_or_default();
    if instances.state_of(exchange, &instance).await?.is_none_or(|state| state == "terminated") {
        let message = "The client token you have provided is associated with a terminated instance. \
                       Please use a different client token.";
        return Err(AwsError::new(400, "IdempotentInstanceTerminated", message));
    }
    Ok(first)
}

/// A token is unique within a zone when the launch names a zone or a subnet, and otherwise within the region.
async fn token_key(exchange: &Exchange) -> Result<Option<String>, AwsError> {
    let request = &exchange.request;
    let Some(token) = request.param("ClientToken").filter(|_| !request.is_dry_run()) else { return Ok(None) };
    if token.len() > MAX_TOKEN_LENGTH || !token.is_ascii() {
        let message = format!("Value ({token}) for parameter clientToken is invalid. Length exceeds maximum of 64.");
        return Err(AwsError::new(400, "InvalidParameterValue", message));
    }
    let zone = match request.param("SubnetId").or(request.param("NetworkInterface.1.SubnetId")) {
        Some(subnet) => {
            let found =
                exchange.proxy.upstream.ec2(&request.region, "DescribeSubnets", &[("SubnetId.1", subnet)]).await?;
            // The emulator launches into subnets that it does not know. Each counts as a zone of its own.
            found.field("availabilityZone").unwrap_or_else(|| subnet.to_owned())
        }
        None => request.param("Placement.AvailabilityZone").unwrap_or(&request.region).to_owned(),
    };
    Ok(Some(format!("token/{zone}/{token}")))
}
