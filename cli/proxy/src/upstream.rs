//! The emulator: forwarding a call to it, and the proxy's own look-ups.

use std::time::Duration;

use axum::http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::{aws_error::AwsError, reply::Reply, request::Request};

const CONNECTION_HEADERS: [&str; 4] = ["connection", "keep-alive", "transfer-encoding", "expect"];
/// Well below the emulator's keep-alive, so that no call is sent on a connection that is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The characters to escape in a function's name.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub struct Upstream {
    address: String,
    http: reqwest::Client,
    /// The key of its own look-ups, which chooses their account.
    access_key: String,
}

impl Upstream {
    pub fn new(address: String) -> anyhow::Result<Self> {
        let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        Ok(Self { address, http: builder.pool_idle_timeout(IDLE_TIMEOUT).build()?, access_key: "proxy".into() })
    }

    pub fn in_account(&self, account: &str) -> Self {
        Self { address: self.address.clone(), http: self.http.clone(), access_key: account.into() }
    }

    pub async fn forward(&self, request: &Request) -> Result<Reply, AwsError> {
        let path = request.uri.path_and_query().map_or("/", |path| path.as_str());
        let mut headers = request.headers.clone();
        for name in CONNECTION_HEADERS.into_iter().chain(["content-length"]) {
            headers.remove(name);
        }
        let call = self.http.request(request.method.clone(), format!("{}{path}", self.address));
        send(call.headers(headers).body(request.body.clone())).await
    }

    /// Reads from IAM. The reply may be an error.
    pub async fn iam(&self, action: &str, params: &[(&str, &str)]) -> Result<Reply, AwsError> {
        self.query("iam", "us-east-1", action, params).await
    }

    pub async fn ec2(&self, region: &str, action: &str, params: &[(&str, &str)]) -> Result<Reply, AwsError> {
        self.query("ec2", region, action, params).await
    }

    /// The configuration of the function that `request` names, or null.
    pub async fn function(&self, request: &Request, qualifier: Option<&str>) -> Result<Value, AwsError> {
        let name = utf8_percent_encode(request.text("FunctionName"), ESCAPED);
        let path = format!("/2015-03-31/functions/{name}/configuration");
        let call = self.look_up(Method::GET, &path, "lambda", &request.region).query(&[("Qualifier", qualifier)]);
        let reply = send(call).await?;
        Ok(if reply.is_success() { reply.json() } else { Value::Null })
    }

    /// The task definition with this name or ARN, or null.
    pub async fn task_definition(&self, region: &str, name: &str) -> Result<Value, AwsError> {
        let call = (self.look_up(Method::POST, "/", "ecs", region))
            .header("x-amz-target", "AmazonEC2ContainerServiceV20141113.DescribeTaskDefinition")
            .json(&json!({"taskDefinition": name}));
        Ok(send(call).await?.json()["taskDefinition"].clone())
    }

    async fn query(
        &self,
        service: &str,
        region: &str,
        action: &str,
        params: &[(&str, &str)],
    ) -> Result<Reply, AwsError> {
        send(self.look_up(Method::POST, "/", service, region).form(&[&[("Action", action)], params].concat())).await
    }

    /// The emulator routes by the credential's scope and checks no signature.
    fn look_up(&self, method: Method, path: &str, service: &str, region: &str) -> RequestBuilder {
        let authorization = format!(
            "AWS4-HMAC-SHA256 Credential={}/20260101/{region}/{service}/aws4_request, SignedHeaders=host, Signature=0",
            self.access_key
        );
        self.http.request(method, format!("{}{path}", self.address)).header("authorization", authorization)
    }
}

async fn send(call: RequestBuilder) -> Result<Reply, AwsError> {
    let unreachable = |error| AwsError::new(503, "ServiceUnavailable", format!("The emulator did not answer: {error}"));
    let response = call.send().await.map_err(unreachable)?;
    let mut headers = response.headers().clone();
    for name in CONNECTION_HEADERS {
        headers.remove(name);
    }
    Ok(Reply { status: response.status(), headers, body: response.bytes().await.map_err(unreachable)? })
}
