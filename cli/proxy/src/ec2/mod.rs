//! EC2: instance profiles, client tokens, dry runs and new instances.

mod checks;
mod instances;
mod launch;

use crate::{aws_error::AwsError, exchange::Exchange, reply::Reply};
pub use checks::check_profile_of_template;
use instances::Instances;
use launch::Tokens;

#[derive(Default)]
pub struct Ec2 {
    tokens: Tokens,
    instances: Instances,
}

impl Ec2 {
    pub async fn answer(&self, exchange: &Exchange) -> Result<Reply, AwsError> {
        let action = exchange.request.action.as_str();
        match action {
            "RunInstances" => return launch::run_instances(exchange, &self.tokens, &self.instances).await,
            "AssociateIamInstanceProfile" => checks::check_associate(exchange, &self.instances).await?,
            "ReplaceIamInstanceProfileAssociation" => checks::check_replace(exchange, &self.instances).await?,
            _ => {}
        }
        checks::end_dry_run(exchange)?;
        checks::check_instances_known(exchange)?;
        let reply = exchange.forward().await?;
        if action.contains("IamInstanceProfile") {
            self.instances.note_associations(&reply);
        }
        Ok(if action.starts_with("DescribeInstance") { self.instances.as_seen(exchange, reply) } else { reply })
    }

    /// Ties the call's token to its parameters, as a launch that fails for capacity does.
    pub async fn bind_token(&self, exchange: &Exchange) -> Result<(), AwsError> {
        self.tokens.bind(exchange).await
    }

    /// The search text of the launch behind an instance or association id, or else the empty text.
    pub fn launch_text(&self, id: &str) -> String {
        self.instances.launch_text(id)
    }
}
