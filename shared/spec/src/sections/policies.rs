//! `policies`: customer managed policies.

use serde::{Deserialize, Serialize};

use crate::{
    document::Document,
    form::{AnyDocument, EntityForm, Text, objects},
    limits::MAX_POLICY_SIZE,
    model::Entity,
    read::{
        entity,
        field::Field,
        names::IAM_NAME,
        policy::{self, BROKEN, Purpose},
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    pub entity: Entity,
    pub description: Option<String>,
    pub document: Document,
}

objects! {
    #[schemars(rename = "Policy")]
    pub struct PolicyForm {
        #[schemars(flatten)]
        entity: EntityForm,
        /// The policy: an object, or JSON in a string. At most 6,144 characters.
        document: AnyDocument,
        /// Up to 1,000 characters. IAM cannot edit it, so a change replaces the policy.
        description: Option<Text>,
    }
}

pub(crate) fn policy(field: &Field) -> Option<Policy> {
    let policy = field.object::<PolicyForm>()?;
    let document = policy.require("document", "write `document: {Statement: [...]}`").and_then(|field| {
        let document = policy::read(&field, Purpose::Managed)?;
        let hint = "split it into two policies";
        policy::check_size(&field, [&document], MAX_POLICY_SIZE, "a managed policy", hint);
        Some(document)
    });
    Some(Policy {
        entity: entity::read(&policy, IAM_NAME),
        description: policy.get("description").and_then(|field| entity::description(&field, |_| true)),
        document: document.unwrap_or(BROKEN),
    })
}
