//! The instance profiles of Auto Scaling groups: their templates, their members, and their owners' releases.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use settle_core::{api::Status, desk::Order, ports::VersionChoice};
use settle_sim::{Sim, account::LEGACY_PROFILE, aws::Group};

use crate::{door_support::let_writes_age, support::*};

const GROUP: &str = "workers";
const TEMPLATE: &str = "lt-workers";
const EVERY_CHOICE: [VersionChoice; 3] = [VersionChoice::Number(1), VersionChoice::Latest, VersionChoice::Default];

fn on_profile(name: &str) -> Value {
    json!({
        "roles": {"app": {"trust": ["ec2.amazonaws.com"]}},
        "instanceProfiles": {"app": {"name": name, "role": "app"}},
        "autoScalingGroups": {"workers": {"groupName": GROUP, "instanceProfile": "app"}},
    })
}

async fn create_group(sim: &Sim, version: VersionChoice, profile: Option<&str>) {
    sim.with(|world| {
        world.aws.create_launch_template(TEMPLATE, profile);
        world.aws.create_group(GROUP, TEMPLATE, version, 2);
    });
    let_writes_age().await;
}

fn group(sim: &Sim) -> Group {
    sim.world().aws.groups.get(&GROUP.into()).unwrap().clone()
}

/// The profiles of the members and of the next launch.
fn profiles(sim: &Sim) -> BTreeSet<Option<String>> {
    let members = group(sim).view.members;
    sim.world().aws.truly(|aws| {
        let of_member = |id| aws.associations(&[id]).pop().map(|association| association.profile);
        let mut profiles: BTreeSet<_> = members.into_iter().map(of_member).collect();
        profiles.insert(aws.launch_profile(GROUP));
        profiles
    })
}

fn only(profile: Option<&str>) -> BTreeSet<Option<String>> {
    [profile.map(Into::into)].into()
}

#[test]
fn members_and_launches_move_and_are_put_back_however_the_group_names_its_version() {
    for (version, first) in EVERY_CHOICE.into_iter().flat_map(|it| [(it, Some(LEGACY_PROFILE)), (it, None)]) {
        story(async |sim| {
            create_group(sim, version, first).await;
            let members = group(sim).view.members;
            let run = apply(sim, &on_profile("blue")).await;
            assert_eq!(profiles(sim), only(Some(&run.outputs.instance_profiles["app"].arn)), "{version}");
            assert_eq!(group(sim).view.members, members, "no instance is replaced");
            let is_pinned = matches!(version, VersionChoice::Number(_));
            assert!(is_pinned || group(sim).view.templates[0].version == version, "it still follows {version}");
            destroy(sim).await;
            assert_eq!(profiles(sim), only(first), "{version}");
        });
    }
}

#[test]
fn a_rollback_also_moves_back_a_member_that_was_launched_meanwhile() {
    for version in EVERY_CHOICE {
        story(async |sim| {
            create_group(sim, version, Some(LEGACY_PROFILE)).await;

            let run = start(sim, &on_profile("blue")).await;
            until(sim, "ec2:ReplaceIamInstanceProfileAssociation").await;
            sim.world().aws.scale_out(GROUP);
            sim.cancel(&run).await.unwrap().unwrap();
            assert_eq!(sim.follow(&run).await.status, Status::Cancelled);
            assert_eq!((profiles(sim), group(sim).view.members.len()), (only(Some(LEGACY_PROFILE)), 3), "{version}");
            assert!(!has_fact(sim, "blue"));
        });
    }
}

#[test]
fn a_replaced_profile_is_deleted_after_the_last_member_has_left_it() {
    story(async |sim| {
        create_group(sim, VersionChoice::Number(1), Some(LEGACY_PROFILE)).await;
        apply(sim, &on_profile("blue")).await;
        let (run, writes) = writes_of(sim, apply(sim, &on_profile("green"))).await;
        assert!(writes.gap("ec2:ReplaceIamInstanceProfileAssociation", "iam:RemoveRoleFromInstanceProfile") > 0);
        assert_eq!(profiles(sim), only(Some(&run.outputs.instance_profiles["app"].arn)));
    });
}

#[test]
fn a_destroy_puts_the_first_profile_on_the_owners_latest_release() {
    for version in EVERY_CHOICE {
        story(async |sim| {
            create_group(sim, version, Some(LEGACY_PROFILE)).await;
            apply(sim, &on_profile("blue")).await;
            sim.world().aws.release_group(GROUP, |version| version.release = 7);
            let_writes_age().await;
            assert!(sim.drift(NAME).await.unwrap().steps.is_empty(), "a release that keeps the profile is no drift");
            destroy(sim).await;
            assert_eq!(profiles(sim), only(Some(LEGACY_PROFILE)));
            assert_eq!(sim.world().aws.launch_version(GROUP).release, 7, "{version}");
        });
    }
}

#[test]
fn groups_that_cannot_be_moved_safely_are_refused_with_the_reason() {
    type Edit = fn(&mut Group);
    let cases: [(Edit, &str); 4] = [
        (|group| group.view.templates.clear(), "it uses a launch configuration"),
        (|group| group.view.has_warm_pool = true, "it has a warm pool"),
        (|group| group.view.operator = Some("eks.amazonaws.com".into()), "eks.amazonaws.com manages it"),
        (|group| group.is_refreshing = true, "an instance refresh is under way"),
    ];
    for (edit, why) in cases {
        story(async |sim| {
            create_group(sim, VersionChoice::Number(1), Some(LEGACY_PROFILE)).await;
            sim.world().aws.groups.edit(&GROUP.into(), 0, edit);
            let fault = refused(sim, sim.order(NAME, &on_profile("blue"))).await;
            assert!(fault.message.contains(why), "{fault:?}");
        });
    }
}

#[test]
fn a_template_whose_latest_version_another_group_follows_is_not_changed() {
    story(async |sim| {
        create_group(sim, VersionChoice::Number(1), Some(LEGACY_PROFILE)).await;
        sim.world().aws.create_group("neighbours", TEMPLATE, VersionChoice::Latest, 1);
        let_writes_age().await;
        let fault = refused(sim, sim.order(NAME, &on_profile("blue"))).await;
        assert!(fault.message.contains("the group neighbours follows $Latest"), "{fault:?}");
    });
}

#[test]
fn a_profile_is_not_deleted_while_a_group_outside_the_spec_would_launch_with_it() {
    story(async |sim| {
        apply(sim, &with(&on_profile("blue"), json!({"autoScalingGroups": null}))).await;
        sim.world().aws.release_group("grp-c", |version| version.profile = Some("blue".into()));
        let_writes_age().await;
        let before = facts(sim);
        let run = sim.carry_out(NAME, Order::Destroy).await.unwrap();
        assert!(error(&run).message.contains("the Auto Scaling group grp-c"), "{:?}", run.error);
        assert_eq!(facts(sim), before);
    });
}
