//! `instanceProfiles`: what gives an instance its role.

use serde::{Deserialize, Serialize};

use crate::{
    address::Section,
    form::{EntityForm, Text, objects},
    model::{Entity, Reference},
    read::{
        advice, entity,
        field::Field,
        names::{IAM_NAME, Owner},
        references,
    },
    tree::Kind,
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

pub(crate) fn instance_profile(field: &Field) -> Option<InstanceProfile> {
    let profile = field.object::<InstanceProfileForm>()?;
    let entity = entity::read(&profile, IAM_NAME);
    let role = profile.require("role", "give a key under `roles`, or a role's ARN")?;
    if matches!(role.node.kind, Kind::List(_)) {
        advice::one_role_only(&role);
        return None;
    }
    Some(InstanceProfile { entity, role: references::reference(&role, Section::Roles, Owner::ThisAccount)? })
}
