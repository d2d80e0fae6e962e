//! `autoScalingGroups`: a profile for the new and the running instances of existing groups.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Entry, Outline, Targets};
use crate::{
    address::Address,
    form::{MovedForm, Text, objects},
    guardrails::{GuardList, review::Review},
    model::{Account, Reference},
    read::{
        field::Field,
        names::{self, NameRule},
        references,
    },
};

/// Auto Scaling takes any printable ASCII but the colon. The wildcards are left out, which a guardrail would misread.
const NAME: NameRule = NameRule { punctuation: "-_./ +=,@#%&()[]|~!", longest: 255 };
const BEFORE_NAME: &str = ":autoScalingGroupName/";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AutoScalingGroup {
    /// A bare name, even when the user gave an ARN.
    pub group_name: String,
    pub instance_profile: Reference,
}

objects! {
    #[schemars(rename = "AutoScalingGroup")]
    pub struct AutoScalingGroupForm {
        /// The name or ARN of an existing group.
        group_name: Text,
        /// A key under `instanceProfiles`, or an ARN.
        instance_profile: Text,
        #[schemars(flatten)]
        moved: MovedForm,
    }
}

/// With `*` for the group's id, which only Auto Scaling knows.
pub fn group_arn(name: &str, account: &Account) -> String {
    account.arn("autoscaling", &format!("autoScalingGroup:*{BEFORE_NAME}{name}"))
}

impl Entry for AutoScalingGroup {
    fn read(field: &Field) -> Option<Self> {
        let group = field.object::<AutoScalingGroupForm>()?;
        let group_name = group.required("groupName", "name an existing group", group_name);
        let hint = "give a key under `instanceProfiles`, or a profile's ARN";
        let instance_profile = group.required("instanceProfile", hint, references::instance_profile);
        Some(Self { group_name: group_name?, instance_profile: instance_profile? })
    }

    fn write(&self) -> Value {
        json!({"groupName": self.group_name, "instanceProfile": self.instance_profile.as_written()})
    }

    fn check_guardrails(&self, at: &Address, review: &mut Review) {
        review.check_listed(at, GuardList::ManagedGroups, &group_arn(&self.group_name, review.account));
        review.check_references(at, [&self.instance_profile]);
    }

    fn outline(&self) -> Outline<'_> {
        let targets = Some(Targets { field: "groupName", names: vec![self.group_name.clone()] });
        Outline { targets, ..Outline::default() }
    }
}

fn group_name(field: &Field) -> Option<String> {
    let written = names::name_or_arn(field, "group", "autoscaling", "autoScalingGroup:")?;
    NAME.accept(field, written.split_once(BEFORE_NAME).map_or(&written, |(_id, name)| name))
}
