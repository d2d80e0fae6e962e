//! Leads a function's ports to a member account, or to another region.

use std::sync::Arc;

use settle_aws::{Connection, assume_role};
use settle_core::{Connector, Env, Installation, member_role_name, ports::AwsResult};
use settle_spec::Account;

use crate::{services::Service, settings::Settings};

#[derive(Clone)]
pub(crate) struct AwsConnector {
    pub function: String,
    pub services: Vec<Service>,
    /// To the account that `settings` has as its `resource_owner`.
    pub connection: Connection,
    pub settings: Settings,
}

impl AwsConnector {
    /// Connects each of the function's services.
    pub fn attach_to(self, env: &mut Env) {
        for connect_service in &self.services {
            connect_service(env, &self.connection, &self.settings);
        }
        env.connector = Some(Arc::new(self));
    }

    /// The one role in the member that this function may assume.
    fn counterpart_in(&self, member: &str) -> String {
        let Installation { name, account: Account { partition, region, .. }, .. } = &self.settings.installation;
        let role = member_role_name(name, &self.function);
        format!("arn:{partition}:iam::{member}:role/settle-system/{name}/{region}/{role}")
    }
}

#[async_trait::async_trait]
impl Connector for AwsConnector {
    /// No keys are kept for a later invocation, so a member that deletes its stack shuts us out at once.
    async fn connect(&self, env: &mut Env, account: &Account, session: &str) -> AwsResult<()> {
        let mut there = self.clone();
        if account.id != self.settings.resource_owner {
            there.connection = assume_role(&self.connection, &self.counterpart_in(&account.id), session).await?;
            there.settings.resource_owner.clone_from(&account.id);
        }
        there.connection = there.connection.in_region(&account.region);
        let staying_home = (env.workflow.take(), env.events.take(), env.logs.take());
        there.attach_to(env);
        (env.workflow, env.events, env.logs) = staying_home;
        Ok(())
    }
}
