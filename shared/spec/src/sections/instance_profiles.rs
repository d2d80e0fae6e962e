//! `instanceProfiles`: what gives an instance its role.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{AssumedRole, Entry, Outline};
use crate::{
    address::Address,
    form::{EntityForm, Text, objects},
    guardrails::review::Review,
    model::{Entity, Reference},
    read::{
        advice, entity,
        field::Field,
        names::IAM_NAME,
        references::{self, ROLE_HINT},
    },
    write,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceProfile {
    pub entity: Entity,
    pub role: Reference,
}

objects! {
    #[schemars(rename = "InstanceProfile")]
    pub struct InstanceProfileForm {
        #[schemars(flatten)]
        entity: EntityForm,
        /// Its one role: a key under `roles`, or an ARN.
        role: Text,
    }
}

impl Entry for InstanceProfile {
    fn read(field: &Field) -> Option<Self> {
        let profile = field.object::<InstanceProfileForm>()?;
        let entity = entity::read(&profile, IAM_NAME);
        let role = profile.require("role", ROLE_HINT)?;
        if role.is_list() {
            advice::report_several_roles(&role);
            return None;
        }
        Some(Self { entity, role: references::role(&role)? })
    }

    fn write(&self) -> Value {
        write::with_entity(&self.entity, json!({"role": self.role.as_written()}))
    }

    fn check_guardrails(&self, at: &Address, review: &mut Review) {
        review.check_references(at, [&self.role]);
        review.check_path(at, &self.entity);
    }

    fn outline(&self) -> Outline<'_> {
        let assumed_roles = vec![AssumedRole { role: &self.role, service: "ec2" }];
        Outline { assumed_roles, ..Outline::of_entity(&self.entity) }
    }
}
