//! `policies`: customer managed policies.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Entry, Outline};
use crate::{
    address::Address,
    document::Document,
    finding::FindingCode,
    form::{AnyDocument, Choice, EntityForm, Many, Text, objects},
    guardrails::review::Review,
    limits::MAX_POLICY_SIZE,
    model::Entity,
    read::{
        entity,
        field::Field,
        names::IAM_NAME,
        policy::{self, BROKEN, Purpose},
    },
    write,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    pub entity: Entity,
    pub description: Option<String>,
    pub document: Document,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<FindingCode>,
}

objects! {
    #[schemars(rename = "Policy")]
    pub struct PolicyForm {
        #[schemars(flatten)]
        entity: EntityForm,
        /// The policy: an object, JSON in a string, or {file: PATH}. At most 6,144 characters.
        document: AnyDocument,
        /// Up to 1,000 characters. IAM cannot edit it, so a change replaces the policy.
        description: Option<Text>,
        /// Findings to leave out for this policy, by their codes.
        ignore: Option<Many<Choice<FindingCode>>>,
    }
}

impl Entry for Policy {
    fn read(field: &Field) -> Option<Self> {
        let policy = field.object::<PolicyForm>()?;
        let document = policy.required("document", "write `document: {Statement: [...]}`", document);
        Some(Self {
            entity: entity::read(&policy, IAM_NAME),
            description: policy.optional("description", |field| entity::description(field, |_| true)),
            document: document.unwrap_or(BROKEN),
            ignore: policy.set("ignore", Field::choice),
        })
    }

    fn write(&self) -> Value {
        let fields = json!({"description": self.description, "document": self.document, "ignore": self.ignore});
        write::with_entity(&self.entity, fields)
    }

    fn check_guardrails(&self, at: &Address, review: &mut Review) {
        review.check_path(at, &self.entity);
    }

    fn outline(&self) -> Outline<'_> {
        Outline::of_entity(&self.entity)
    }
}

fn document(field: &Field) -> Option<Document> {
    let document = policy::read(field, Purpose::Managed)?;
    policy::check_size(field, [&document], MAX_POLICY_SIZE, "a managed policy", "split it into two policies");
    Some(document)
}
