//! `can` and `cannot`: what a role must, and must not, be allowed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    document::Document,
    form::{Keyed, Many, PolicyText, Text, objects},
    limits::MAX_ASSERTIONS,
    read::{
        field::{Field, all_of},
        object::Object,
        policy,
        policy_values::text_or_arn,
    },
};

/// Each [`Document`] here is one text, which may still hold an `arnOf`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assertion {
    pub action: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<Document>,
    /// A key without values is absent from the request.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub context: BTreeMap<String, Vec<Document>>,
}

objects! {
    #[schemars(rename = "Assertion")]
    pub struct AssertionForm {
        /// An action such as s3:GetObject. A pattern means all of them under `can`, and any of them under `cannot`.
        action: Text,
        /// An ARN, or a pattern that counts in the same way. Default: any one resource.
        resource: Option<PolicyText>,
        /// The request's condition keys, such as {"aws:RequestedRegion": eu-west-1}. [] says that a key is absent.
        context: Keyed<Many<PolicyText>>,
    }
}

/// The assertions under `name`.
pub(crate) fn read_all(role: &Object, name: &str) -> Vec<Assertion> {
    let Some(list) = role.get(name) else { return Vec::new() };
    let items = list.items();
    if items.len() > MAX_ASSERTIONS {
        let message = format!("`{name}` has {} entries; the limit is {MAX_ASSERTIONS}", items.len());
        list.report_key(message, "a pattern such as s3:Get* stands for several");
        return Vec::new();
    }
    for (index, item) in items.iter().enumerate() {
        item.note_place(|| format!("{}.{name}[{index}]", role.field.path));
    }
    items.iter().filter_map(read).collect()
}

fn read(field: &Field) -> Option<Assertion> {
    let assertion = field.object::<AssertionForm>()?;
    let action = assertion.required("action", "name one, as in `{action: \"s3:GetObject\"}`", policy::action);
    let resource = assertion.optional("resource", policy::resource).map(Document);
    let context = assertion.entries("context");
    let context = all_of(context.iter().map(|(key, field)| Some((key.clone(), context_values(key, field)?))));
    Some(Assertion { action: action?, resource, context: context? })
}

fn context_values(key: &str, field: &Field) -> Option<Vec<Document>> {
    Some(policy::values_of_key(key, field, text_or_arn)?.into_iter().map(Document).collect())
}
