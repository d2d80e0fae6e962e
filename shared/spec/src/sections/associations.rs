//! `associations`: a profile on existing instances.

use serde::{Deserialize, Serialize};

use crate::{
    form::{Many, Text, objects},
    model::Reference,
    read::{field::Field, names, references},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Association {
    pub instance_ids: Vec<String>,
    pub instance_profile: Reference,
}

objects! {
    #[schemars(rename = "Association")]
    pub struct AssociationForm {
        /// Existing instances.
        instance_ids: Many<Text>,
        /// A key under `instanceProfiles`, or an ARN.
        instance_profile: Text,
    }
}

pub(crate) fn association(field: &Field) -> Option<Association> {
    let association = field.object::<AssociationForm>()?;
    let instance_ids = association.required_set("instanceIds", "list existing instances", |id| names::ec2_id(id, "i"));
    let profile = association.require("instanceProfile", "give a key under `instanceProfiles`, or a profile's ARN")?;
    Some(Association { instance_ids, instance_profile: references::profile_reference(&profile)? })
}
