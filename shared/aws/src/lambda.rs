use std::collections::HashMap;

use aws_sdk_lambda::{
    Client,
    primitives::Blob,
    types::{
        AliasConfiguration, AliasRoutingConfiguration, FunctionConfiguration, LastUpdateStatus,
        ProvisionedConcurrencyStatusEnum, State,
    },
};
use serde_json::Value;
use settle_core::ports::{
    AliasView, AwsError, AwsResult, FunctionView, LATEST, Lambda, LambdaReader, Update, VersionView,
};

use crate::{
    connection::{Connection, Patience},
    error::{Raw, required},
    fingerprint::fingerprint,
    pages::all_pages,
    reply_body::ReplyBody,
};

pub struct LambdaAdapter {
    reads: Client,
    writes: Client,
    invokes: Client,
}

impl LambdaAdapter {
    pub fn new(connection: &Connection) -> Self {
        let client = |patience| Client::new(&connection.config("LAMBDA", patience));
        Self { reads: client(Patience::READ), writes: client(Patience::WRITE), invokes: client(Patience::INVOKE) }
    }
}

#[async_trait::async_trait]
impl LambdaReader for LambdaAdapter {
    async fn get_function(&self, function: &str, version: &str) -> AwsResult<FunctionView> {
        // GetFunctionConfiguration would do, but shares 15 calls a second with all of the control plane; this has 100.
        const ACTION: &str = "lambda:GetFunction";
        let request = self
            .reads
            .get_function()
            .function_name(function)
            .set_qualifier((version != LATEST).then(|| version.to_owned()));
        let body = ReplyBody::default();
        let configuration = request.customize().interceptor(body.clone()).send().await.raw(ACTION)?.configuration;
        let view = configuration
            .zip(body.take().get_mut("Configuration").map(Value::take))
            .and_then(|(parsed, sent)| function_view(parsed, sent));
        required(view, ACTION, "complete configuration")
    }

    async fn versions(&self, function: &str) -> AwsResult<Vec<VersionView>> {
        let request = self.reads.list_versions_by_function().function_name(function);
        let versions = all_pages!(request, "lambda:ListVersionsByFunction", |page| page.versions).into_iter().flatten();
        Ok(versions.filter_map(|it| Some(VersionView { version: it.version?, role: it.role? })).collect())
    }

    async fn aliases(&self, function: &str) -> AwsResult<Vec<AliasView>> {
        let pages =
            all_pages!(self.reads.list_aliases().function_name(function), "lambda:ListAliases", |page| page.aliases);
        Ok(pages.into_iter().flatten().filter_map(alias_view).collect())
    }
}

#[async_trait::async_trait]
impl Lambda for LambdaAdapter {
    async fn set_role(&self, function: &str, role_arn: &str, revision: &str) -> AwsResult<()> {
        let request = self.writes.update_function_configuration().function_name(function).role(role_arn);
        request.revision_id(revision).send().await.raw("lambda:UpdateFunctionConfiguration").map(drop)
    }

    async fn publish(&self, function: &str, code_sha256: &str, revision: &str) -> AwsResult<String> {
        const ACTION: &str = "lambda:PublishVersion";
        let request = self.writes.publish_version().function_name(function).code_sha256(code_sha256);
        required(request.revision_id(revision).send().await.raw(ACTION)?.version, ACTION, "version")
    }

    async fn delete_version(&self, function: &str, version: &str) -> AwsResult<()> {
        const ACTION: &str = "lambda:DeleteFunction";
        // Without a qualifier, the same call deletes the whole function.
        if version.parse::<u64>().is_err() {
            return Err(AwsError::not_sent(ACTION, format!("{version:?} is not the number of a version")));
        }
        self.writes.delete_function().function_name(function).qualifier(version).send().await.raw(ACTION).map(drop)
    }

    async fn move_alias(&self, function: &str, alias: &str, version: &str, revision: &str) -> AwsResult<()> {
        let request = self.writes.update_alias().function_name(function).name(alias).function_version(version);
        // Without this, Lambda would keep the weights that the alias has.
        let no_weights =
            AliasRoutingConfiguration::builder().set_additional_version_weights(Some(HashMap::new())).build();
        request.routing_config(no_weights).revision_id(revision).send().await.raw("lambda:UpdateAlias").map(drop)
    }

    async fn allocation_failure(&self, function: &str, alias: &str) -> AwsResult<Option<String>> {
        let request = self.reads.get_provisioned_concurrency_config().function_name(function).qualifier(alias);
        let reply = request.send().await.raw("lambda:GetProvisionedConcurrencyConfig")?;
        let has_failed = reply.status == Some(ProvisionedConcurrencyStatusEnum::Failed);
        Ok(has_failed.then(|| reply.status_reason.unwrap_or_default()))
    }

    async fn invoke(&self, function: &str, version: &str, payload: &str) -> AwsResult<Option<String>> {
        // A durable function needs a qualifier even for `$LATEST`.
        let request = self.invokes.invoke().function_name(function).qualifier(version);
        let reply = request.payload(Blob::new(payload)).send().await.raw("lambda:InvokeFunction")?;
        let text = |payload: Blob| String::from_utf8_lossy(payload.as_ref()).into_owned();
        Ok(reply.function_error.map(|error| reply.payload.map_or(error, text)))
    }
}

/// `sent` is the same configuration as JSON.
fn function_view(function: FunctionConfiguration, sent: Value) -> Option<FunctionView> {
    let execution_timeout = function.durable_config().and_then(|durable| durable.execution_timeout());
    let update = match (&function.state, &function.last_update_status) {
        (Some(State::Pending), _) | (_, Some(LastUpdateStatus::InProgress)) => Update::InProgress,
        (_, Some(LastUpdateStatus::Failed)) => Update::Failed {
            code: function.last_update_status_reason_code().map_or("", |code| code.as_str()).to_owned(),
            reason: function.last_update_status_reason.clone().unwrap_or_default(),
        },
        (Some(State::Failed), _) => Update::Failed {
            code: function.state_reason_code().map_or("", |code| code.as_str()).to_owned(),
            reason: function.state_reason.clone().unwrap_or_default(),
        },
        _ => Update::Successful,
    };
    Some(FunctionView {
        role: function.role.clone()?,
        revision: function.revision_id.clone()?,
        code_sha256: function.code_sha256.clone()?,
        timeout: function.timeout?.max(execution_timeout.unwrap_or(0)).unsigned_abs(),
        update,
        fingerprint: fingerprint(sent),
    })
}

fn alias_view(alias: AliasConfiguration) -> Option<AliasView> {
    let weights = alias.routing_config.and_then(|routing| routing.additional_version_weights);
    Some(AliasView {
        name: alias.name?,
        version: alias.function_version?,
        weighted_versions: weights.unwrap_or_default().into_keys().collect(),
        revision: alias.revision_id.unwrap_or_default(),
    })
}
