//! The event that API Gateway sends, and its query parameters.

use std::{borrow::Cow, collections::BTreeMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::Value;
use settle_access::{Context, Question};
use settle_core::{Kind, history::Revision, limits::MAX_PAGE};
use settle_spec::Address;

use super::response::HttpError;

const DEFAULT_LIMIT: usize = 50;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct HttpRequest {
    pub raw_path: String,
    #[serde(default)]
    pub raw_query_string: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body: Option<String>,
    #[serde(default)]
    is_base64_encoded: bool,
    request_context: RequestContext,
}

#[derive(Deserialize)]
struct RequestContext {
    http: RequestLine,
    #[serde(default)]
    authorizer: Value,
}

#[derive(Deserialize)]
struct RequestLine {
    method: String,
    path: String,
}

impl HttpRequest {
    pub fn method(&self) -> &str {
        &self.request_context.http.method
    }

    /// The event holds the path twice. If the two differ, either may be the one that IAM authorized.
    pub fn path(&self) -> Result<&str, HttpError> {
        if self.raw_path == self.request_context.http.path {
            return Ok(&self.raw_path);
        }
        Err(HttpError::invalid("the path must be plain, without percent escapes or dot segments"))
    }

    /// Refuses a request that IAM has not seen, so that a route left open by mistake gives nothing away.
    pub fn caller(&self) -> Result<&str, HttpError> {
        self.request_context.authorizer["iam"]["userArn"].as_str().ok_or_else(|| {
            let fault = Kind::Credentials.fault("the request has no IAM identity");
            HttpError::new(403, fault.hint("sign it with AWS Signature Version 4, for the service execute-api"))
        })
    }

    /// The gateway has put the names in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn body(&self) -> Result<Cow<'_, [u8]>, HttpError> {
        let text = self.body.as_deref().unwrap_or_default();
        let bytes = match self.is_base64_encoded {
            true => Cow::Owned(BASE64_STANDARD.decode(text).map_err(|_| HttpError::invalid("the body is not base64"))?),
            false => Cow::Borrowed(text.as_bytes()),
        };
        Ok(bytes)
    }
}

#[derive(Default)]
pub(super) struct Parameters {
    pub action: Option<String>,
    pub context: Vec<String>,
    pub expect: Option<String>,
    pub force: bool,
    pub hold: Option<bool>,
    pub limit: usize,
    pub next_token: Option<String>,
    pub resources: Vec<String>,
    pub role: Option<String>,
    pub run: Option<String>,
    pub skip_bake: bool,
    pub through: Option<u32>,
    pub to: Option<String>,
    pub vars: BTreeMap<String, String>,
}

impl Parameters {
    /// Refuses unknown parameters, because ignoring a misspelt `expect` would apply an unreviewed plan.
    pub fn read(query: &str, known: &[&str]) -> Result<Self, HttpError> {
        let mut single = BTreeMap::<String, String>::new();
        let mut vars = BTreeMap::new();
        let (mut context, mut resources) = (Vec::new(), Vec::new());
        // A pre-signed URL carries its signature as X-Amz-* parameters.
        for (name, value) in form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| !name.starts_with("X-Amz-")) {
            if !known.contains(&&*name) {
                let known = if known.is_empty() { "none".into() } else { known.join(", ") };
                return Err(HttpError::invalid(format!("unknown query parameter {name:?}; this route takes {known}")));
            }
            match &*name {
                "var" => {
                    let (key, value) =
                        value.split_once('=').ok_or_else(|| HttpError::invalid("`var` must be KEY=VALUE"))?;
                    vars.insert(key.to_owned(), value.to_owned());
                }
                "resource" => resources.push(value.into_owned()),
                "context" => context.push(value.into_owned()),
                _ if single.contains_key(&*name) => {
                    return Err(HttpError::invalid(format!("the query parameter `{name}` is given twice")));
                }
                _ => {
                    single.insert(name.to_string(), value.into_owned());
                }
            }
        }
        Ok(Self {
            action: single.remove("action"),
            expect: single.remove("expect"),
            force: parse_flag("force", single.remove("force"))?,
            skip_bake: parse_flag("skipBake", single.remove("skipBake"))?,
            hold: single.remove("hold").map(|text| parse_flag("hold", Some(text))).transpose()?,
            through: single.remove("through").map(parse_generation).transpose()?,
            run: single.remove("run"),
            to: single.remove("to"),
            limit: single.remove("limit").map_or(Ok(DEFAULT_LIMIT), parse_limit)?,
            next_token: single.remove("nextToken").filter(|token| !token.is_empty()),
            role: single.remove("role"),
            context,
            resources,
            vars,
        })
    }

    /// The spec that a rollback applies.
    pub fn revision_to_apply(&self) -> Revision {
        self.to.clone().map_or(Revision::Previous, Revision::OfRun)
    }

    pub fn revision_to_show(&self) -> Revision {
        match self.run.as_deref() {
            None => Revision::Committed,
            Some("previous") => Revision::Previous,
            Some(id) => Revision::OfRun(id.into()),
        }
    }

    /// The resources of a release.
    pub fn addresses(&self) -> Result<Vec<Address>, HttpError> {
        self.resources.iter().map(|text| text.parse().map_err(|why: String| HttpError::invalid(why))).collect()
    }

    /// A role's key, and what is asked about it.
    pub fn question(&self) -> Result<(&str, Question), HttpError> {
        let (Some(role), Some(action), 0..=1) = (&self.role, &self.action, self.resources.len()) else {
            return Err(HttpError::invalid("this route needs `role` and `action`, and takes one `resource` at most"));
        };
        let context = Context::of_assignments(&self.context).map_err(HttpError::invalid)?;
        Ok((role, Question { action: action.clone(), resource: self.resources.first().cloned(), context }))
    }
}

fn parse_flag(name: &str, text: Option<String>) -> Result<bool, HttpError> {
    text.map_or(Ok(false), |text| text.parse())
        .map_err(|_| HttpError::invalid(format!("`{name}` must be true or false")))
}

fn parse_generation(text: String) -> Result<u32, HttpError> {
    text.parse().map_err(|_| HttpError::invalid(format!("`through` must be a generation's number, not {text:?}")))
}

fn parse_limit(text: String) -> Result<usize, HttpError> {
    let limit = text.parse().ok().filter(|limit| (1..=MAX_PAGE).contains(limit));
    limit.ok_or_else(|| HttpError::invalid(format!("`limit` must be a number from 1 to {MAX_PAGE}")))
}
