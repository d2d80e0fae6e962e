//! Answers Terraform's calls, by handing each to its resource.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering},
};

use settle_client::{Client, Target};
use tokio::sync::OnceCell;

use crate::{
    api::Api,
    deployment,
    diagnostics::error,
    generation,
    protocol::*,
    schema::{DEPLOYMENT, GENERATION},
    value::{Value, decode, encode, is_wholly_known},
};

#[derive(Default)]
pub struct Provider {
    /// Unset while the provider's arguments depend on something that is not applied yet.
    target: OnceLock<Target>,
    client: OnceCell<Client>,
    is_stopping: AtomicBool,
}

impl Provider {
    pub async fn configure(&self, request: ConfigureRequest) -> ConfigureResponse {
        let configured = decode(request.config.as_ref()).map(|config| {
            let text = |name: &str| config[name].as_str().map(str::to_owned);
            let (endpoint, stack, profile, region) = (text("endpoint"), text("stack"), text("profile"), text("region"));
            if is_wholly_known(&config) {
                self.target.get_or_init(|| Target { endpoint, stack, profile, region, account: text("account") });
            }
        });
        ConfigureResponse { diagnostics: configured.err().map(Into::into).into_iter().collect() }
    }

    /// The state has had only one form, and Terraform takes it back as JSON.
    pub fn upgrade_state(request: UpgradeRequest) -> StateResponse {
        let state = request.raw_state.map(|raw| DynamicValue { json: raw.json, msgpack: Vec::new() });
        StateResponse { state, diagnostics: Vec::new() }
    }

    pub async fn read(&self, request: ReadRequest) -> StateResponse {
        let refreshed = async {
            let state = decode(request.current_state.as_ref())?;
            match self.api().await? {
                Some(api) if request.type_name == DEPLOYMENT => deployment::read(api, &state).await,
                _ => Ok(state),
            }
        };
        match refreshed.await {
            Ok(state) => StateResponse { state: encode(&state), diagnostics: Vec::new() },
            Err(error) => StateResponse { state: request.current_state, diagnostics: vec![error] },
        }
    }

    pub async fn plan(&self, request: PlanRequest) -> PlanResponse {
        let mut response = PlanResponse::default();
        if let Err(error) = self.fill_in_plan(&request, &mut response).await {
            response.diagnostics.push(error);
        }
        response
    }

    async fn fill_in_plan(&self, request: &PlanRequest, response: &mut PlanResponse) -> Result<(), Diagnostic> {
        let (prior, mut planned) = (decode(request.prior_state.as_ref())?, decode(request.proposed_state.as_ref())?);
        let is_deployment = request.type_name == DEPLOYMENT;
        if is_deployment && !planned.is_nil() {
            planned = deployment::plan(self.api().await?, &prior, &planned, &mut response.diagnostics).await?;
        }
        let replacing: &[_] =
            if is_deployment { &deployment::REPLACING_ARGUMENTS } else { &generation::REPLACING_ARGUMENTS };
        let changed = replacing.iter().filter(|name| !prior.is_nil() && prior[**name] != planned[**name]);
        let path = |name: &&str| AttributePath { steps: vec![AttributeStep { attribute_name: (*name).into() }] };
        response.requires_replace = changed.map(path).collect();
        response.planned_state = encode(&planned);
        Ok(())
    }

    /// A failure gives back the prior state. For a new resource that is none, so Terraform never taints one.
    pub async fn apply(&self, request: ApplyRequest) -> ApplyResponse {
        let mut diagnostics = Vec::new();
        let applied = async {
            let (prior, planned) = (decode(request.prior_state.as_ref())?, decode(request.planned_state.as_ref())?);
            let (api, warnings) = (self.configured_api().await?, &mut diagnostics);
            match (request.type_name == DEPLOYMENT, planned.is_nil()) {
                (true, false) => deployment::apply(api, &prior, &planned, warnings).await,
                (true, true) => deployment::destroy(api, &prior, warnings).await.map(|()| Value::Nil),
                (false, true) => generation::destroy(api, &prior, warnings).await.map(|()| Value::Nil),
                (false, false) => Ok(planned),
            }
        };
        let new_state = match applied.await {
            Ok(state) => encode(&state),
            Err(error) => {
                diagnostics.push(error);
                request.prior_state
            }
        };
        ApplyResponse { new_state, diagnostics }
    }

    pub async fn import(&self, request: ImportRequest) -> ImportResponse {
        let imported = async {
            if request.type_name == GENERATION {
                return Err(error(
                    "A generation cannot be imported",
                    ["Import the deployment. The next apply creates its generation."],
                ));
            }
            deployment::import(self.configured_api().await?, &request.id).await
        };
        match imported.await {
            Ok(state) => {
                let resource = ImportedResource { type_name: request.type_name, state: encode(&state) };
                ImportResponse { resources: vec![resource], diagnostics: Vec::new() }
            }
            Err(error) => ImportResponse { resources: Vec::new(), diagnostics: vec![error] },
        }
    }

    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    /// Connects at the first need, so that `terraform validate` works without credentials.
    async fn api(&self) -> Result<Option<Api<'_>>, Diagnostic> {
        let Some(target) = self.target.get() else { return Ok(None) };
        let client = self.client.get_or_try_init(|| Client::connect(target)).await?;
        Ok(Some(Api { client, is_stopping: &self.is_stopping }))
    }

    async fn configured_api(&self) -> Result<Api<'_>, Diagnostic> {
        self.api()
            .await?
            .ok_or_else(|| error("The provider's arguments are not known yet", ["Apply what they depend on first."]))
    }
}
