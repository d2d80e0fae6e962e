//! Credentials from the usual AWS chain, and SigV4.

use std::time::{Duration, SystemTime};

use aws_config::{
    BehaviorVersion, Region, SdkConfig, default_provider::region::DefaultRegionChain,
    profile::ProfileFileCredentialsProvider, provider_config::ProviderConfig,
};
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, error::CredentialsError},
};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use http::{HeaderMap, HeaderValue};
use settle_core::{Fault, Kind};
use tokio::sync::Mutex;

use super::error::{CallError, Cause, root_cause};
use crate::target::Target;

const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(10);
const TRY_THE_SANDBOX: &str = "for the sandbox, run `eval \"$(settle sandbox env)\"`";

pub struct Signer {
    pub config: SdkConfig,
    pub region: Region,
    profile: Option<String>,
    /// The chain may run a process or call SSO, so it is not asked on every poll.
    cached: Mutex<Option<Credentials>>,
}

impl Signer {
    pub async fn load(target: &Target, endpoint_region: Option<String>) -> Result<Self, CallError> {
        let region = endpoint_region.or_else(|| target.region.clone());
        let config = load_aws_config(&Target { region, ..target.clone() }).await?;
        let region = config.region().cloned().expect("a configuration is loaded with its region");
        Ok(Self { config, region, profile: target.profile.clone(), cached: Mutex::default() })
    }

    /// The headers to add to the request.
    pub async fn sign(
        &self,
        method: &str,
        url: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<HeaderMap, CallError> {
        let identity = self.credentials().await?.into();
        let signature = || -> anyhow::Result<HeaderMap> {
            let params = SigningParams::builder()
                .identity(&identity)
                .region(self.region.as_ref())
                .name("execute-api")
                .time(SystemTime::now())
                .settings(SigningSettings::default())
                .build()?;
            let request = SignableRequest::new(method, url, headers.iter().copied(), SignableBody::Bytes(body))?;
            let (instructions, _) = sign(request, &params.into())?.into_parts();
            instructions.headers().map(|(name, value)| Ok((name.parse()?, HeaderValue::from_str(value)?))).collect()
        };
        signature().map_err(|error| {
            CallError::new(Cause::Unusable, Kind::Invalid.fault(format!("cannot sign the request: {error:#}")))
        })
    }

    pub async fn credentials(&self) -> Result<Credentials, CallError> {
        let mut cached = self.cached.lock().await;
        let renew_before = SystemTime::now() + RENEW_BEFORE_EXPIRY;
        let is_fresh = |credentials: &&Credentials| credentials.expiry().is_none_or(|expiry| expiry > renew_before);
        if let Some(fresh) = cached.as_ref().filter(is_fresh) {
            return Ok(fresh.clone());
        }
        *cached = None;
        let loaded = match self.config.credentials_provider() {
            Some(provider) => provider.provide_credentials().await,
            None => Err(CredentialsError::not_loaded_no_source()),
        };
        let credentials = loaded.map_err(|error| CallError::new(Cause::Credentials, self.credentials_fault(&error)))?;
        *cached = Some(credentials.clone());
        Ok(credentials)
    }

    fn credentials_fault(&self, error: &CredentialsError) -> Fault {
        if matches!(error, CredentialsError::CredentialsNotLoaded(_)) && self.profile.is_none() {
            let hint = format!("sign in, or name a profile with --profile; {TRY_THE_SANDBOX}");
            return Kind::Credentials.fault("found no AWS credentials").hint(hint);
        }
        Kind::Credentials.fault(format!("cannot get AWS credentials: {}", root_cause(error))).hint(self.sign_in_hint())
    }

    /// Drops the cached credentials, and says whether there were any.
    pub async fn forget(&self) -> bool {
        self.cached.lock().await.take().is_some()
    }

    pub fn sign_in_hint(&self) -> String {
        let profile = self.profile.as_ref().and_then(|name| shlex::try_quote(name).ok());
        let profile = profile.map(|name| format!(" --profile {name}")).unwrap_or_default();
        format!("renew your AWS credentials, for example with `aws sso login{profile}`")
    }
}

/// The region and the credentials that `target` stands for.
pub async fn load_aws_config(target: &Target) -> Result<SdkConfig, CallError> {
    let region = match target.region.clone() {
        Some(name) => Region::new(name),
        None => configured_region(target.profile.as_deref()).await?,
    };
    let mut loader = aws_config::defaults(BehaviorVersion::latest()).region(region.clone());
    if let Some(profile) = &target.profile {
        // As in the AWS CLI, --profile outranks keys in the environment; the SDK's own chain has it the other way.
        let provider = ProfileFileCredentialsProvider::builder()
            .configure(&ProviderConfig::without_region().with_region(Some(region.clone())))
            .profile_name(profile);
        loader = loader.profile_name(profile).credentials_provider(provider.build());
    }
    Ok(loader.load().await)
}

async fn configured_region(profile: Option<&str>) -> Result<Region, CallError> {
    let mut chain = DefaultRegionChain::builder();
    if let Some(name) = profile {
        chain = chain.profile_name(name);
    }
    chain.build().region().await.ok_or_else(|| {
        let hint = format!("pass --region, or set AWS_REGION or the profile's region; {TRY_THE_SANDBOX}");
        CallError::refused(Kind::Invalid.fault("no AWS region is set").hint(hint))
    })
}
