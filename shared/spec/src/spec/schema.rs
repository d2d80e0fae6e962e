//! The JSON Schema.

use std::sync::LazyLock;

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{
    address::Section,
    form::{Keyed, Number, TagsForm, Text, Variable, objects},
    options::OptionsForm,
    sections::{
        associations::AssociationForm, attachments::AttachmentForm, auto_scaling_groups::AutoScalingGroupForm,
        bucket_grants::BucketGrantForm, functions::FunctionForm, instance_profiles::InstanceProfileForm,
        instances::InstancesForm, key_grants::KeyGrantForm, policies::PolicyForm, queue_grants::QueueGrantForm,
        roles::RoleForm, services::ServiceForm, topic_grants::TopicGrantForm,
    },
};

pub(super) static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut generator = SchemaSettings::draft07().into_generator();
    let mut sections = Vec::new();
    for section in Section::ALL {
        sections.push((section, section_schema(section, &mut generator)));
    }
    // This comes after the sections, so that it takes in the definitions that they added to the generator.
    let mut schema = generator.into_root_schema_for::<SpecForm>().to_value();
    for (section, entries) in sections {
        schema["properties"][section.as_str()] = entries.to_value();
    }
    schema["patternProperties"] = json!({"^x-": {"description": "Ignored: a place for YAML anchors."}});
    schema
});

/// The JSON Schema (draft 7) of a spec, for editors.
pub fn schema() -> Value {
    SCHEMA.clone()
}

objects! {
    /// A deployment: a named set of IAM resources and the workloads that use them.
    #[schemars(title = "settle spec", rename = "Spec")]
    pub struct SpecForm {
        /// Where an editor finds this schema. Ignored.
        #[schemars(rename = "$schema")]
        schema: Option<String>,
        /// The version of the spec format: 1, which is also the default.
        version: Option<Number>,
        /// The deployment's name: up to 40 letters, digits, - and _. Optional where the request names it.
        name: Option<Text>,
        /// The id of the account that it lives in: the installation's own, which is the default, or a member.
        account: Option<Text>,
        /// The region that it lives in. The default is the installation's.
        region: Option<Text>,
        /// Tags for everything that is created.
        tags: TagsForm,
        /// Values for {var: NAME}: text, or a list. --var overrides them. Built in: accountId, region and partition.
        vars: Keyed<Option<Variable>>,
        /// How a run waits, retires and treats drift.
        options: Option<OptionsForm>,
    }
}

fn section_schema(section: Section, generator: &mut SchemaGenerator) -> Schema {
    match section {
        Section::Policies => keyed::<PolicyForm>(generator, "Customer managed policies"),
        Section::Roles => keyed::<RoleForm>(generator, "IAM roles"),
        Section::InstanceProfiles => keyed::<InstanceProfileForm>(generator, "Instance profiles"),
        Section::Instances => keyed::<InstancesForm>(generator, "Groups of like EC2 instances"),
        Section::Functions => {
            keyed::<FunctionForm>(generator, "Existing Lambda functions whose execution role is managed")
        }
        Section::Attachments => keyed::<AttachmentForm>(generator, "Policies on an existing role, user or group"),
        Section::Associations => keyed::<AssociationForm>(generator, "A profile on existing instances"),
        Section::BucketGrants => keyed::<BucketGrantForm>(generator, "Statements in an existing bucket's policy"),
        Section::QueueGrants => keyed::<QueueGrantForm>(generator, "Statements in an existing queue's policy"),
        Section::TopicGrants => keyed::<TopicGrantForm>(generator, "Statements in an existing topic's policy"),
        Section::KeyGrants => keyed::<KeyGrantForm>(generator, "Grants on existing KMS keys"),
        Section::Services => keyed::<ServiceForm>(generator, "Existing ECS services whose roles are managed"),
        Section::AutoScalingGroups => {
            keyed::<AutoScalingGroupForm>(generator, "Existing Auto Scaling groups whose profile is managed")
        }
    }
}

fn keyed<Form: JsonSchema>(generator: &mut SchemaGenerator, what: &str) -> Schema {
    let mut schema = generator.subschema_for::<Keyed<Form>>();
    schema.insert("description".into(), format!("{what}, by key.").into());
    schema
}
