//! The default boundary, for use where the real one cannot be read. A test compares it with the template's.

use serde_json::{Value, json};
use settle_spec::{Account, PolicyDocument};

/// As it is with `AssumableRoles` and `ServiceLinkedRoles` empty.
const WITH_PLACEHOLDERS: &str = include_str!("../data/boundary.json");

/// That of the installation in the stack of this name. The account's id and region may be patterns.
pub fn default_boundary(account: &Account, stack: &str) -> PolicyDocument {
    let Account { id, region, partition } = account;
    let values = [("Partition", partition.as_str()), ("Account", id), ("Region", region), ("Stack", stack)];
    // CloudFormation ends some names with random characters. The API's id is all random, so this one names no API.
    let generated = [("Suffix", "*"), ("ApiId", "API")];
    let fill = |text: String, (name, value): (&str, &str)| text.replace(&format!("${{{name}}}"), value);
    let text = values.into_iter().chain(generated).fold(WITH_PLACEHOLDERS.to_owned(), fill);
    PolicyDocument(serde_json::from_str(&text).expect("the boundary is JSON"))
}

/// The same, as if the two parameters listed everything.
pub(crate) fn opened(boundary: &PolicyDocument) -> PolicyDocument {
    let mut statements = boundary.statements();
    statements.retain(|statement| statement["Sid"] != "AssumeOnlyListedRoles");
    statements.push(json!({"Effect": "Allow", "Action": "iam:CreateServiceLinkedRole", "Resource": "*"}));
    PolicyDocument(json!({"Version": "2012-10-17", "Statement": Value::from(statements)}))
}

/// How an administrator can let this action through the default boundary, if a parameter does that.
pub fn way_past_boundary(action: &str) -> Option<&'static str> {
    let is_named = |name: &str| settle_spec::wildcard_match(&action.to_ascii_lowercase(), name);
    if is_named("sts:assumerole") {
        Some("an administrator can add the role to be assumed to the template parameter AssumableRoles")
    } else if is_named("iam:createservicelinkedrole") {
        Some("an administrator can add the service to the template parameter ServiceLinkedRoles")
    } else {
        None
    }
}
