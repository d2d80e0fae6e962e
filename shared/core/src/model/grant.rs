use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use settle_spec::PolicyDocument;

/// One role's statements in the policy of somebody else's resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldGrant {
    /// The name of the resource whose policy it is. The stored key is from when that was always a bucket.
    #[serde(rename = "bucket")]
    pub host: String,
    pub role: String,
    /// What each statement's `Sid` starts with.
    pub sid: String,
    pub statements: Vec<Value>,
}

impl HeldGrant {
    pub fn document(&self) -> PolicyDocument {
        document_of(&self.statements)
    }
}

pub fn document_of(statements: &[Value]) -> PolicyDocument {
    PolicyDocument(json!({"Version": "2012-10-17", "Statement": statements}))
}

/// A document of only those statements whose `Sid` starts with `sid`.
pub fn statements_with_sid(policy: &PolicyDocument, sid: &str) -> PolicyDocument {
    let mut statements = policy.statements();
    statements.retain(|statement| has_sid(statement, sid));
    document_of(&statements)
}

pub fn has_sid(statement: &Value, sid: &str) -> bool {
    statement["Sid"].as_str().is_some_and(|own| own.starts_with(sid))
}
