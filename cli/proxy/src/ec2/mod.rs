//! EC2: instance profiles, and dry runs.

mod checks;
mod instances;
mod launch;

use crate::aws_error::AwsError;
use crate::exchange::Exchange;
use crate::reply::Reply;
use checks::{check_associate, check_replace, end_dry_run};
pub use launch::bind_token;

#[derive(Default)]
pub struct State {
    tokens: launch::Tokens,
    instances: instances::Instances,
}

impl State {
    /// The subject of the launch behind an instance or association id, or the empty text.
    pub fn origin_of(&self, id: &str) -> String {
        self.instances.origin_of(id)
    }
}

pub async fn answer(exchange: &Exchange) -> Result<Reply, AwsError> {
    let action = exchange.request.action.as_str();
    match action {
        "RunInstances" => return launch::run_instances(exchange).await,
        "AssociateIamInstanceProfile" => check_associate(exchange).await?,
        "ReplaceIamInstanceProfileAssociation" => check_replace(exchange).await?,
        _ => {}
    }
    end_dry_run(exchange)?;
    let instances = &exchange.proxy.ec2.instances;
    instances.check_known(exchange)?;
    let reply = exchange.forward().await?;
    if action.contains("IamInstanceProfile") {
        instances.note_associations(&reply);
    }
    Ok(if action.starts_with("DescribeInstance") { instances.as_seen(exchange, reply) } else { reply })
}
