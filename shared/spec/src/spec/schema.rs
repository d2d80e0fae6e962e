//! The JSON Schema.

use std::sync::LazyLock;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{
    form::{Keyed, Number, TagsForm, Text, objects},
    options::OptionsForm,
    sections::{
        associations::AssociationForm, attachments::AttachmentForm, bucket_grants::BucketGrantForm,
        functions::FunctionForm, instance_profiles::InstanceProfileForm, instances::InstancesForm,
        policies::PolicyForm, roles::RoleForm,
    },
};

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<SpecForm>().to_value();
    schema["patternProperties"] = json!({"^x-": {"description": "Ignored: a place for YAML anchors."}});
    schema
});

/// The JSON Schema (draft 7) of a spec, for editors.
pub fn schema() -> Value {
    SCHEMA.clone()
}

pub(crate) fn fields_of<T: JsonSchema>() -> Vec<&'static str> {
    let form = SCHEMA["definitions"].get(&*T::schema_name()).unwrap_or(&SCHEMA);
    form["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect()
}

objects! {
    /// A deployment: a named set of IAM resources and the workloads that use them.
    #[schemars(title = "settle spec")]
    #[schemars(rename = "Spec")]
    pub struct SpecForm {
        /// Where an editor finds this schema. Ignored.
        #[schemars(rename = "$schema")]
        schema: Option<String>,
        /// The version of the spec format: 1, which is also the default.
        version: Option<Number>,
        /// The deployment's name: up to 40 letters, digits, - and _. Optional where the request names it.
        name: Option<Text>,
        /// Tags for everything that is created.
        tags: TagsForm,
        /// Values for {var: NAME}; --var overrides them. Built in: accountId, region and partition.
        vars: Keyed<Option<Text>>,
        /// How a run waits, retires and treats drift.
        options: Option<OptionsForm>,
        /// Customer managed policies, by key.
        policies: Keyed<PolicyForm>,
        /// IAM roles, by key.
        roles: Keyed<RoleForm>,
        /// Instance profiles, by key.
        instance_profiles: Keyed<InstanceProfileForm>,
        /// Groups of like EC2 instances, by key.
        instances: Keyed<InstancesForm>,
        /// Existing Lambda functions whose execution role is managed, by key.
        functions: Keyed<FunctionForm>,
        /// Policies on an existing role, user or group, by key.
        attachments: Keyed<AttachmentForm>,
        /// A profile on existing instances, by key.
        associations: Keyed<AssociationForm>,
        /// Statements in an existing bucket's policy, by key.
        bucket_grants: Keyed<BucketGrantForm>,
    }
}
