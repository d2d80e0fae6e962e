use std::collections::BTreeMap;

use aws_sdk_lambda::{
    Client,
    primitives::Blob,
    types::{AliasConfiguration, FunctionConfiguration, LastUpdateStatus, State},
};
use settle_core::ports::{
    AliasView, AwsError, AwsResult, FunctionView, LATEST, Lambda, LambdaReader, Update, VersionView,
};
use sha2::{Digest, Sha256};

use crate::{
    connection::{Connection, Patience},
    error::{Raw, required},
    pages::all_pages,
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
        let request = self.reads.get_function().function_name(function).set_qualifier(qualifier(version));
        let configuration = request.send().await.raw(ACTION)?.configuration;
        required(configuration.and_then(function_view), ACTION, "complete configuration")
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
        request.revision_id(revision).send().await.raw("lambda:UpdateAlias").map(drop)
    }

    async fn invoke(&self, function: &str, version: &str, payload: &str) -> AwsResult<Option<String>> {
        let request = self.invokes.invoke().function_name(function).set_qualifier(qualifier(version));
        let reply = request.payload(Blob::new(payload)).send().await.raw("lambda:InvokeFunction")?;
        let text = |payload: Blob| String::from_utf8_lossy(payload.as_ref()).into_owned();
        Ok(reply.function_error.map(|error| reply.payload.map_or(error, text)))
    }
}

fn qualifier(version: &str) -> Option<String> {
    (version != LATEST).then(|| version.to_owned())
}

fn function_view(function: FunctionConfiguration) -> Option<FunctionView> {
    let update = match (&function.state, &function.last_update_status) {
        (Some(State::Pending), _) | (_, Some(LastUpdateStatus::InProgress)) => Update::InProgress,
        (_, Some(LastUpdateStatus::Failed)) => Update::Failed {
            code: function.last_update_status_reason_code().map_or("", |code| code.as_str()).to_owned(),
            reason: function.last_update_status_reason.clone().unwrap_or_default(),
        },
        _ => Update::Successful,
    };
    Some(FunctionView {
        role: function.role.clone()?,
        revision: function.revision_id.clone()?,
        code_sha256: function.code_sha256.clone()?,
        timeout: function.timeout?.unsigned_abs(),
        update,
        fingerprint: fingerprint(function),
    })
}

/// Blanks what may differ and hashes the rest, so that a setting which Lambda gains later counts by default.
fn fingerprint(mut function: FunctionConfiguration) -> String {
    let environment = function.environment.take();
    // Variables that could not be decrypted are not known to equal those of any other version.
    if environment.as_ref().is_none_or(|environment| environment.error.is_none()) {
        function.version = None;
    }
    let variables: BTreeMap<_, _> = environment.and_then(|it| it.variables).into_iter().flatten().collect();
    function.role = None;
    function.description = None;
    function.function_arn = None;
    function.revision_id = None;
    function.last_modified = None;
    function.config_sha256 = None;
    function.runtime_version_config = None;
    function.state = None;
    function.state_reason = None;
    function.state_reason_code = None;
    function.last_update_status = None;
    function.last_update_status_reason = None;
    function.last_update_status_reason_code = None;
    function.layers.take_if(|layers| layers.is_empty());
    function.vpc_config.take_if(|network| network.subnet_ids().is_empty());
    if let Some(network) = &mut function.vpc_config {
        for ids in network.subnet_ids.iter_mut().chain(&mut network.security_group_ids) {
            ids.sort();
        }
    }
    if let Some(snap_start) = &mut function.snap_start {
        snap_start.optimization_status = None;
    }
    hex::encode(Sha256::digest(format!("{function:?} {variables:?}")))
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

#[cfg(test)]
mod tests {
    use aws_sdk_lambda::types::{EnvironmentError, EnvironmentResponse, builders::FunctionConfigurationBuilder};

    use super::*;

    fn version(number: &str, stage: &str) -> FunctionConfigurationBuilder {
        let environment = EnvironmentResponse::builder().variables("STAGE", stage).variables("TEAM", "shop");
        FunctionConfiguration::builder().version(number).revision_id(number).environment(environment.build())
    }

    #[test]
    fn the_fingerprint_ignores_the_role_and_notices_code_settings_and_variables() {
        let published = fingerprint(version("3", "dev").role("blue").description("release").build());
        assert_eq!(published, fingerprint(version(LATEST, "dev").role("green").build()));
        for changed in [version("3", "prod"), version("3", "dev").timeout(9), version("3", "dev").code_sha256("new")] {
            assert_ne!(published, fingerprint(changed.build()));
        }
    }

    #[test]
    fn versions_whose_variables_cannot_be_read_never_count_as_equal() {
        let hidden = EnvironmentResponse::builder().error(EnvironmentError::builder().build()).build();
        let of = |number| fingerprint(version(number, "dev").environment(hidden.clone()).build());
        assert_ne!(of("3"), of(LATEST));
    }
}
