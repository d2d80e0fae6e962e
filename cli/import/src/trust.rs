//! The short form of a trust policy.

use serde_json::{Value, json};
use settle_spec::{Context, PolicyDocument, texts};

/// The items of `trust`, if they mean exactly what the document does. The spec's own reader is the judge.
pub fn short_form(document: &PolicyDocument, context: &Context) -> Option<Vec<Value>> {
    let items: Vec<_> = document.each_statement().flat_map(items_of).collect();
    let spec = settle_spec::parse_value(&json!({"name": "it", "roles": {"it": {"trust": items}}}), context).ok()?;
    spec.roles["it"].trust.resolve(&|_| String::new()).same_meaning(document).then_some(items)
}

fn items_of(statement: &Value) -> Vec<Value> {
    let named = |kind: &str| texts(&statement["Principal"][kind]).collect::<Vec<_>>();
    let through_provider = |provider: String| {
        let mut item = json!({"oidc": provider, "subjects": claims(statement, "sub")});
        let audience = claims(statement, "aud");
        if audience != ["sts.amazonaws.com"] {
            item["audience"] = json!(audience);
        }
        item
    };
    let plain = [named("Service"), named("AWS")].concat().into_iter().map(Value::from);
    plain.chain(named("Federated").into_iter().map(through_provider)).collect()
}

/// The values that a statement's conditions accept for a token's claim, such as `sub`.
pub fn claims(statement: &Value, claim: &str) -> Vec<String> {
    let operators = ["StringEquals", "StringLike", "ForAnyValue:StringEquals", "ForAnyValue:StringLike"];
    let tests = operators.iter().filter_map(|operator| statement["Condition"][operator].as_object()).flatten();
    let on_claim = tests.filter(|(key, _)| key.to_ascii_lowercase().ends_with(&format!(":{claim}")));
    on_claim.flat_map(|(_, values)| texts(values)).collect()
}
