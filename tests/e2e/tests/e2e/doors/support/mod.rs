//! A client for each door.

mod bus;
mod resource;
mod stack;

use aws_sdk_lambda::types::Environment;
pub use bus::{Listener, put_event, receive};
use reqwest::{Method, RequestBuilder, header::HeaderMap};
pub use resource::{Resource, SIGNATURE};
use serde_json::{Value, json};
use settle_e2e::{Deployment, Sandbox, eventually};
pub use stack::Stack;

/// One role, `app`, named from `$NAME-colour-`. Another colour replaces it.
pub fn role_spec(deployment: &Deployment, colour: &str) -> Value {
    json!({
        "name": deployment.name,
        "options": {"settle": "0s", "drain": "0s"},
        "roles": {"app": {"namePrefix": deployment.name_for(&format!("{colour}-")), "trust": ["lambda.amazonaws.com"]}},
    })
}

/// The colours of the roles from [`role_spec`] that are in the account, in alphabetical order.
pub async fn colours(deployment: &Deployment) -> Vec<String> {
    let roles = deployment.direct().iam.list_roles().send().await.expect("roles").roles;
    let prefix = deployment.name_for("");
    let colours = roles.iter().filter_map(|role| role.role_name().strip_prefix(&prefix)?.rsplit_once('-'));
    let mut colours: Vec<_> = colours.map(|(colour, _)| colour.to_owned()).collect();
    colours.sort();
    colours
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

#[track_caller]
pub fn assert_mentions(value: &Value, part: &str) {
    assert!(value.to_string().contains(part), "{part:?} is not in {value}");
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Response {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.expect("a response");
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, body: response.json().await.expect("a body in JSON") }
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    /// Asserts the one shape of errors too, and gives the error.
    #[track_caller]
    pub fn fails(self, status: u16, kind: &str) -> Value {
        assert_eq!(self.headers["content-type"], "application/json");
        let body = self.is(status);
        assert_eq!(body.as_object().map(|body| body.len()), Some(1), "{body}");
        for field in ["message", "resource", "hint", "awsCode", "awsRequestId", "remaining"] {
            assert!(body["error"].get(field).is_some(), "no {field} in {body}");
        }
        assert_eq!(body["error"]["kind"], kind, "{body}");
        body["error"].clone()
    }
}

/// A request for `/v1/deployments/$NAME` and then `rest`.
pub fn route(deployment: &Deployment, method: Method, rest: &str) -> RequestBuilder {
    deployment.sandbox.http(method, &format!("/v1/deployments/{}{rest}", deployment.name))
}

pub async fn call(deployment: &Deployment, method: Method, rest: &str) -> Response {
    Response::to(route(deployment, method, rest)).await
}

pub async fn put(deployment: &Deployment, spec: &Value) -> Response {
    Response::to(route(deployment, Method::PUT, "").json(spec)).await
}

/// Newest first.
pub async fn runs(deployment: &Deployment) -> Vec<Value> {
    call(deployment, Method::GET, "/runs").await.is(200)["items"].as_array().expect("runs").clone()
}

/// The run with this one's id, once it is over.
pub async fn ended(deployment: &Deployment, run: &Value) -> Value {
    let path = format!("/runs/{}", text(&run["id"]));
    let over = async || Some(call(deployment, Method::GET, &path).await.is(200)).filter(|run| run["phase"] == "over");
    eventually("the run is over", over).await
}

/// Asserts that the request is accepted and that its run succeeds.
pub async fn succeeds(deployment: &Deployment, response: Response) -> Value {
    let run = ended(deployment, &response.is(202)).await;
    assert_eq!(run["status"], "succeeded", "{run}");
    run
}

/// Invokes one of the installation's functions, such as `reaper`. `Err` is the function's error.
pub async fn invoke(sandbox: &Sandbox, function: &str, event: &Value) -> Result<(), String> {
    let name = format!("{}-fn-{function}", sandbox.output("EventBusName"));
    let invoke = sandbox.direct.lambda.invoke().function_name(name).payload(event.to_string().into_bytes().into());
    let output = invoke.send().await.expect("an invocation");
    let payload = output.payload().map(|payload| String::from_utf8_lossy(payload.as_ref()).into_owned());
    output.function_error.map_or(Ok(()), |_| Err(payload.unwrap_or_default()))
}

/// The ARN of a run's first execution.
pub fn execution(deployment: &Deployment, run: &Value) -> String {
    let machine = deployment.sandbox.output("StateMachineArn").replace(":stateMachine:", ":execution:");
    format!("{machine}:{}_{}_0", deployment.name, text(&run["id"]))
}

/// Changes one variable of one function, as a change to the installation's parameters would for all.
pub async fn set_variable(deployment: &Deployment, function: &str, name: &str, value: &str) {
    let (lambda, function) = (&deployment.direct().lambda, format!("settle-fn-{function}"));
    let current = lambda.get_function_configuration().function_name(&function).send().await.expect("a function");
    let variables = current.environment.and_then(|environment| environment.variables);
    let environment = Environment::builder().set_variables(variables).variables(name, value).build();
    let update = lambda.update_function_configuration().function_name(&function).environment(environment);
    update.send().await.expect("an update");
    deployment.wait_for_function(&function).await;
}
