//! `associations`: a profile on existing instances.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Entry, Outline, Targets};
use crate::{
    address::Address,
    form::{Many, MovedForm, Text, objects},
    guardrails::{GuardList, review::Review},
    model::{Account, Reference},
    read::{field::Field, names::ec2_id, references},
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
        #[schemars(flatten)]
        moved: MovedForm,
    }
}

impl Entry for Association {
    fn read(field: &Field) -> Option<Self> {
        let association = field.object::<AssociationForm>()?;
        let instance_ids = association.required_set("instanceIds", "list existing instances", |id| ec2_id(id, "i"));
        let hint = "give a key under `instanceProfiles`, or a profile's ARN";
        let instance_profile = association.required("instanceProfile", hint, references::instance_profile)?;
        Some(Self { instance_ids, instance_profile })
    }

    fn write(&self) -> Value {
        json!({"instanceIds": self.instance_ids, "instanceProfile": self.instance_profile.as_written()})
    }

    fn check_guardrails(&self, at: &Address, review: &mut Review) {
        let Account { id, region, partition } = review.account;
        for instance in &self.instance_ids {
            let arn = format!("arn:{partition}:ec2:{region}:{id}:instance/{instance}");
            review.check_listed(at, GuardList::ManagedInstances, &arn);
        }
        review.check_references(at, [&self.instance_profile]);
    }

    fn outline(&self) -> Outline<'_> {
        let targets = Some(Targets { field: "instanceIds", names: self.instance_ids.clone() });
        Outline { targets, instances: self.instance_ids.len(), ..Outline::default() }
    }
}
