//! An AWS call, decoded from whichever protocol its service speaks.

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Uri, request::Parts};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

/// The services that meet faults. Calls to any other are forwarded and logged.
const FAULTY_SERVICES: [&str; 9] = ["iam", "ec2", "lambda", "s3", "ecs", "autoscaling", "sqs", "sns", "kms"];
const READ_VERBS: [&str; 11] =
    ["Assume", "Filter", "Get", "List", "Describe", "Head", "Query", "Scan", "BatchGet", "Simulate", "Invoke"];

#[derive(Debug, Clone)]
pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The signing name, such as `iam`, `autoscaling` or `states`. Empty when unsigned.
    pub service: String,
    pub access_key: String,
    pub region: String,
    pub action: String,
    pub caller: String,
    pub params: Map<String, Value>,
}

impl Request {
    pub fn decode(parts: Parts, body: Bytes) -> Self {
        let Parts { method, uri, headers, .. } = parts;
        let SigningScope { access_key, region, service } = signing_scope(&headers).unwrap_or_default();
        let params = form(uri.query().unwrap_or_default().as_bytes());
        let caller = caller(&headers);
        let mut request =
            Self { method, uri, headers, body, service, access_key, region, action: String::new(), caller, params };
        request.action = match request.service.as_str() {
            "lambda" => request.decode_lambda(),
            "s3" => request.decode_s3(),
            _ => request.decode_rpc(),
        };
        request
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.params.get(name)?.as_str()
    }

    /// The parameter's value, or the empty text.
    pub fn text(&self, name: &str) -> &str {
        self.param(name).unwrap_or_default()
    }

    /// The values of `prefix.1`, `prefix.2` and so on.
    pub fn list(&self, prefix: &str) -> Vec<&str> {
        (1..).map_while(|index| self.param(&format!("{prefix}.{index}"))).collect()
    }

    pub fn is_dry_run(&self) -> bool {
        self.text("DryRun").eq_ignore_ascii_case("true")
    }

    pub fn is_write(&self) -> bool {
        !self.is_dry_run() && !READ_VERBS.iter().any(|verb| self.action.starts_with(verb))
    }

    pub fn can_meet_faults(&self) -> bool {
        FAULTY_SERVICES.contains(&self.service.as_str())
    }

    /// The same form-encoded call without the parameters that start with `prefix`.
    pub fn without(&self, prefix: &str) -> Self {
        let mut body = form_urlencoded::Serializer::new(String::new());
        body.extend_pairs(form_urlencoded::parse(&self.body).filter(|(name, _)| !name.starts_with(prefix)));
        Self { body: body.finish().into(), ..self.clone() }
    }

    /// The same JSON call with one more field.
    pub fn with_json_field(&self, name: &str, value: Value) -> Self {
        let mut body: Map<String, Value> = serde_json::from_slice(&self.body).unwrap_or_default();
        body.insert(name.into(), value);
        Self { body: Value::from(body).to_string().into(), ..self.clone() }
    }

    /// Like the other decoders, this adds the parameters and returns the action.
    fn decode_rpc(&mut self) -> String {
        if let Some((_, action)) = header(&self.headers, "x-amz-target").rsplit_once('.') {
            let action = action.to_owned();
            self.add_json_body();
            return action;
        }
        // Smithy's RPC v2, which CloudWatch speaks, has the action in the path. Its CBOR body is not read.
        if let Some((_, action)) = self.uri.path().split_once("/operation/") {
            return action.to_owned();
        }
        if header(&self.headers, "content-type").starts_with("application/x-www-form-urlencoded") {
            self.params.extend(form(&self.body));
        }
        self.params.remove("Version");
        match self.params.remove("Action") {
            Some(Value::String(action)) => action,
            _ => self.unnamed_action(),
        }
    }

    fn decode_lambda(&mut self) -> String {
        let path = self.path_segments();
        let path: Vec<&str> = path.iter().skip(1).map(String::as_str).collect();
        let action = lambda_action(self.method.as_str(), &path).map_or_else(|| self.unnamed_action(), str::to_owned);
        if action == "Invoke" {
            self.set("Payload", &String::from_utf8_lossy(&self.body.clone()));
        } else {
            self.add_json_body();
            // A function's code is too large to log.
            self.params.remove("ZipFile");
            if let Some(Value::Object(code)) = self.params.get_mut("Code") {
                code.remove("ZipFile");
            }
        }
        if let ["functions", function, rest @ ..] = path.as_slice() {
            let unprefixed = function.split_once(":function:").map_or(*function, |(_, name)| name);
            let mut parts = unprefixed.split(':');
            self.set("FunctionName", parts.next().unwrap_or_default());
            if let Some(qualifier) = parts.next() {
                self.set("Qualifier", qualifier);
            }
            if let ["aliases", alias] = rest {
                self.set("Name", alias);
            }
        }
        action
    }

    /// Buckets are addressed by path, as every SDK does for an endpoint that is an IP address.
    fn decode_s3(&mut self) -> String {
        let path = self.path_segments();
        let Some((bucket, key)) = path.split_first() else { return "ListBuckets".into() };
        self.set("Bucket", bucket);
        let verb = capitalized(self.method.as_str());
        if !key.is_empty() {
            self.set("Key", &key.join("/"));
            return format!("{verb}Object");
        }
        let subresource = self.params.iter().find(|(_, value)| *value == "").map(|(name, _)| capitalized(name));
        if self.params.remove("policy").is_some() && self.method == Method::PUT {
            self.set("Policy", &String::from_utf8_lossy(&self.body.clone()));
        }
        match (subresource, verb.as_str()) {
            (Some(subresource), _) => format!("{verb}Bucket{subresource}"),
            (None, "Put") => "CreateBucket".into(),
            (None, "Get") => "ListObjects".into(),
            (None, _) => format!("{verb}Bucket"),
        }
    }

    fn unnamed_action(&self) -> String {
        format!("{} {}", capitalized(self.method.as_str()), self.uri.path())
    }

    fn path_segments(&self) -> Vec<String> {
        let segments = self.uri.path().split('/').filter(|segment| !segment.is_empty());
        segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned()).collect()
    }

    fn add_json_body(&mut self) {
        self.params.extend(serde_json::from_slice::<Map<_, _>>(&self.body).unwrap_or_default());
    }

    fn set(&mut self, name: &str, value: &str) {
        self.params.insert(name.into(), value.into());
    }
}

fn lambda_action(method: &str, path: &[&str]) -> Option<&'static str> {
    Some(match (method, path) {
        ("GET", ["functions"]) => "ListFunctions",
        ("POST", ["functions"]) => "CreateFunction",
        ("GET", ["functions", _]) => "GetFunction",
        ("DELETE", ["functions", _]) => "DeleteFunction",
        ("GET", ["functions", _, "configuration"]) => "GetFunctionConfiguration",
        ("PUT", ["functions", _, "configuration"]) => "UpdateFunctionConfiguration",
        ("PUT", ["functions", _, "code"]) => "UpdateFunctionCode",
        ("GET", ["functions", _, "versions"]) => "ListVersionsByFunction",
        ("POST", ["functions", _, "versions"]) => "PublishVersion",
        ("GET", ["functions", _, "aliases"]) => "ListAliases",
        ("POST", ["functions", _, "aliases"]) => "CreateAlias",
        ("GET", ["functions", _, "aliases", _]) => "GetAlias",
        ("PUT", ["functions", _, "aliases", _]) => "UpdateAlias",
        ("DELETE", ["functions", _, "aliases", _]) => "DeleteAlias",
        ("POST", ["functions", _, "invocations"]) => "Invoke",
        ("GET", ["functions", _, "policy"]) => "GetPolicy",
        ("POST", ["functions", _, "policy"]) => "AddPermission",
        ("DELETE", ["functions", _, "policy", _]) => "RemovePermission",
        ("GET", ["tags", _]) => "ListTags",
        ("POST", ["tags", _]) => "TagResource",
        ("DELETE", ["tags", _]) => "UntagResource",
        _ => return None,
    })
}

#[derive(Default)]
struct SigningScope {
    access_key: String,
    region: String,
    service: String,
}

/// The key, region and service in `Credential=KEY/DATE/REGION/SERVICE/aws4_request`.
fn signing_scope(headers: &HeaderMap) -> Option<SigningScope> {
    let (_, credential) = header(headers, "authorization").split_once("Credential=")?;
    let mut scope = credential.split('/').map(str::to_owned);
    Some(SigningScope { access_key: scope.next()?, region: scope.nth(1)?, service: scope.next()? })
}

/// The SDK's application id, or else the first product in the user agent.
fn caller(headers: &HeaderMap) -> String {
    let words = || ["user-agent", "x-amz-user-agent"].into_iter().flat_map(|name| header(headers, name).split(' '));
    let application = words().find_map(|word| word.strip_prefix("app/").or(word.strip_prefix("app#")));
    application.or_else(|| words().next()?.split('/').next()).unwrap_or_default().to_owned()
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn form(encoded: &[u8]) -> Map<String, Value> {
    form_urlencoded::parse(encoded).map(|(name, value)| (name.into_owned(), value.into())).collect()
}

fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters.flat_map(char::to_lowercase)).collect()
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn request(service: &str, method: &str, uri: &str, body: &str) -> Request {
        let http = axum::http::Request::builder()
            .method(method)
            .uri(uri)
            .header("authorization", format!("AWS4-HMAC-SHA256 Credential=k/20260101/us-east-1/{service}/aws4_request"))
            .header("content-type", "application/x-www-form-urlencoded")
            .header("user-agent", "aws-sdk-rust/1.0 os/linux")
            .header("x-amz-user-agent", "aws-sdk-rust/1.0 app/settle-fn-launch");
        Request::decode(http.body(()).unwrap().into_parts().0, body.to_owned().into())
    }

    #[test]
    fn a_query_call_gives_its_action_parameters_and_caller() {
        let call = request("ec2", "POST", "/", "Action=StopInstances&InstanceId.1=i-1&InstanceId.2=i-2");
        assert_eq!((call.action.as_str(), call.caller.as_str()), ("StopInstances", "settle-fn-launch"));
        assert_eq!(call.list("InstanceId"), ["i-1", "i-2"]);
        assert!(call.is_write());
        assert!(!request("ec2", "POST", "/", "Action=RunInstances&DryRun=true").is_write());
    }

    #[test]
    fn a_function_named_by_a_qualified_arn_is_split() {
        let uri = "/2015-03-31/functions/arn%3Aaws%3Alambda%3Aus-east-1%3A1%3Afunction%3Aapi%3Alive/invocations";
        let call = request("lambda", "POST", uri, "{}");
        assert_eq!([&call.action, call.text("FunctionName"), call.text("Qualifier")], ["Invoke", "api", "live"]);
    }

    #[test]
    fn a_bucket_policy_is_a_parameter() {
        let call = request("s3", "PUT", "/assets/?policy", "{}");
        assert_eq!([&call.action, call.text("Bucket"), call.text("Policy")], ["PutBucketPolicy", "assets", "{}"]);
    }
}
