//! Every kind, with the traits that it implements, in the order in which they are planned.

use std::collections::BTreeSet;

use settle_spec::{Section, Spec};

use super::{
    association::Associations,
    attachment::Attachments,
    function::Functions,
    grant::{BUCKET_GRANTS, QUEUE_GRANTS, TOPIC_GRANTS},
    group::Groups,
    instance::Instances,
    key_grant::KeyGrants,
    policy::Policies,
    profile::Profiles,
    role::Roles,
    service::Services,
};
use crate::{
    model::{Holding, Target},
    toolkit::{Consumer, Removable, ResourceKind},
};

/// What is used comes before what uses it: IAM, then grants, then consumers. Removal goes the other way.
const ORDER: [Section; Section::ALL.len()] = [
    Section::Policies,
    Section::Roles,
    Section::Attachments,
    Section::InstanceProfiles,
    Section::BucketGrants,
    Section::QueueGrants,
    Section::TopicGrants,
    Section::KeyGrants,
    Section::Instances,
    Section::Associations,
    Section::AutoScalingGroups,
    Section::Functions,
    Section::Services,
];

struct Traits {
    kind: &'static dyn ResourceKind,
    removable: Option<&'static dyn Removable>,
    consumer: Option<&'static dyn Consumer>,
}

fn traits(section: Section) -> Traits {
    match section {
        Section::Policies => Traits { kind: &Policies, removable: Some(&Policies), consumer: None },
        Section::Roles => Traits { kind: &Roles, removable: Some(&Roles), consumer: None },
        Section::Attachments => Traits { kind: &Attachments, removable: None, consumer: None },
        Section::InstanceProfiles => Traits { kind: &Profiles, removable: Some(&Profiles), consumer: None },
        Section::BucketGrants => Traits { kind: &BUCKET_GRANTS, removable: Some(&BUCKET_GRANTS), consumer: None },
        Section::Instances => Traits { kind: &Instances, removable: Some(&Instances), consumer: Some(&Instances) },
        Section::Associations => Traits { kind: &Associations, removable: None, consumer: None },
        Section::Functions => Traits { kind: &Functions, removable: None, consumer: Some(&Functions) },
        Section::QueueGrants => Traits { kind: &QUEUE_GRANTS, removable: Some(&QUEUE_GRANTS), consumer: None },
        Section::TopicGrants => Traits { kind: &TOPIC_GRANTS, removable: Some(&TOPIC_GRANTS), consumer: None },
        Section::KeyGrants => Traits { kind: &KeyGrants, removable: Some(&KeyGrants), consumer: None },
        Section::Services => Traits { kind: &Services, removable: None, consumer: Some(&Services) },
        Section::AutoScalingGroups => Traits { kind: &Groups, removable: None, consumer: Some(&Groups) },
    }
}

pub fn all() -> impl Iterator<Item = &'static dyn ResourceKind> {
    ORDER.into_iter().map(|section| traits(section).kind)
}

pub fn consumers() -> impl Iterator<Item = &'static dyn Consumer> {
    ORDER.into_iter().filter_map(|section| traits(section).consumer)
}

/// The removable kinds, users before what they use.
pub fn in_order_of_removal() -> impl Iterator<Item = (Section, &'static dyn Removable)> {
    ORDER.into_iter().rev().filter_map(|section| Some((section, traits(section).removable?)))
}

pub fn removable(holding: &Holding) -> Option<&'static dyn Removable> {
    traits(holding.address.section).removable
}

/// What no other deployment may manage while this spec does.
pub fn sole_claims(spec: &Spec) -> BTreeSet<Target> {
    all().flat_map(|kind| kind.sole_claims(spec)).collect()
}

#[test]
fn each_section_has_a_place_in_the_order() {
    assert_eq!(BTreeSet::from(ORDER), BTreeSet::from(Section::ALL));
}
