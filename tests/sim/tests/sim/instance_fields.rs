//! Every field of an instance group: changed, removed, and written out with the value that it has anyway.

use serde_json::{Value, json};
use settle_core::{
    Kind,
    api::{Change, Status},
    desk::Order,
};
use settle_sim::{
    Mishap, Sim,
    aws::{DEFAULT_GROUP, Instance, Template},
};

use crate::support::*;

fn group(fields: Value) -> Value {
    let group = with(&json!({"count": 2, "imageId": IMAGE, "instanceType": "t3.micro"}), fields);
    json!({"instances": {"web": group}})
}

fn add_templates(sim: &Sim) {
    let templates = &mut sim.world().aws.ec2.templates;
    templates.insert("plain".into(), Template { has_interfaces: false, security_groups: vec!["sg-0000000c".into()] });
    templates.insert("wired".into(), Template { has_interfaces: true, security_groups: Vec::new() });
}

fn first_instance(sim: &Sim) -> Instance {
    let world = sim.world();
    let id = &world.audit.ended.last().unwrap().outputs.instances["web"].ids[0];
    world.aws.ec2.instances.get(id).unwrap().clone()
}

#[test]
fn only_what_ec2_cannot_change_and_change_back_replaces_an_instance() {
    let (a, b, key) = ("subnet-0000000a", "subnet-0000000b", "alias/ebs");
    let in_place = [
        (json!({}), json!({"metadataOptions": {"hopLimit": 2}})),
        (json!({}), json!({"metadataOptions": {"httpTokens": "optional"}})),
        (json!({}), json!({"metadataOptions": {"httpTokens": "required", "hopLimit": 1}})),
        (json!({}), json!({"securityGroupIds": "sg-0000000a"})),
        (json!({}), json!({"securityGroupIds": DEFAULT_GROUP})),
        (json!({}), json!({"tags": {"team": "red"}, "waitFor": "statusOk", "retain": false})),
        (json!({}), json!({"instanceType": ["t3.micro", "t3.small"], "rootVolume": {}, "userData": ""})),
        (json!({"subnetIds": [a, b]}), json!({"subnetIds": [b, a]})),
        (json!({"rootVolume": {"kmsKeyId": key}}), json!({"rootVolume": {"kmsKeyId": key, "encrypted": true}})),
        (json!({"launchTemplate": "plain"}), json!({"launchTemplate": {"name": "plain", "version": "$Default"}})),
    ];
    let replacing = [
        json!({"imageId": "ami-0000000000000000b"}),
        json!({"instanceType": "t3.small"}),
        json!({"keyName": "ops"}),
        json!({"userData": "#!/bin/sh"}),
        json!({"rootVolume": {"size": 20}}),
        json!({"launchTemplate": "plain"}),
    ];
    let in_place = in_place.map(|(one, other)| (one, other, true));
    for (one, other, are_kept) in in_place.into_iter().chain(replacing.map(|fields| (json!({}), fields, false))) {
        story(async |sim| {
            add_templates(sim);
            let mut ids = apply(sim, &group(one.clone())).await.outputs.instances["web"].ids.clone();
            for fields in [&other, &one] {
                let next = apply(sim, &group(fields.clone())).await.outputs.instances["web"].ids.clone();
                assert_eq!(next == ids, are_kept, "to {fields}");
                assert_eq!(sim.drift(NAME).await.unwrap().steps, [], "{fields}");
                ids = next;
            }
        });
    }
}

#[test]
fn naming_the_type_that_an_instance_fell_back_to_keeps_it() {
    story(async |sim| {
        sim.world().aws.ec2.sold_out.insert("t3.scarce".into());
        apply(sim, &group(json!({"instanceType": ["t3.scarce", "t3.micro"]}))).await;
        let steps = sim.plan(NAME, &sim.order(NAME, &group(json!({})))).await.unwrap().steps;
        assert!(steps.iter().all(|step| step.action != Change::Replace), "{steps:?}");
    });
}

#[test]
fn a_rollback_restores_the_metadata_options_and_the_groups() {
    story(async |sim| {
        apply(sim, &group(json!({"securityGroupIds": "sg-0000000a"}))).await;
        let spec = group(json!({"metadataOptions": {"hopLimit": 3}}));
        always(sim, Mishap::Deny, "ec2:RunInstances");
        let more = json!({"imageId": IMAGE, "instanceType": "t3.micro", "instanceProfile": "app"});
        let spec = with(&fleet(), json!({"instances.web": spec["instances"]["web"], "instances.more": more}));
        let (_, writes) = writes_of(sim, fails(sim, &spec)).await;
        assert_eq!(writes.times("ec2:ModifyInstanceMetadataOptions").len(), 4);
        assert_eq!(writes.times("ec2:ModifyInstanceAttribute").len(), 4);
    });
}

#[test]
fn without_listed_groups_an_instance_gets_those_of_its_template() {
    story(async |sim| {
        add_templates(sim);
        let first = apply(sim, &group(json!({"launchTemplate": "plain", "securityGroupIds": "sg-0000000a"}))).await;
        assert_eq!(apply(sim, &group(json!({"launchTemplate": "plain"}))).await.outputs, first.outputs);
        assert_eq!(first_instance(sim).security_groups, ["sg-0000000c"]);
    });
}

#[test]
fn a_change_of_tags_reaches_the_volumes() {
    story(async |sim| {
        apply(sim, &group(json!({"tags": {"team": "red", "tier": "1"}}))).await;
        apply(sim, &group(json!({"tags": {"team": "blue"}}))).await;
        assert_eq!(first_instance(sim).volume_tags, first_instance(sim).tags);
    });
}

#[test]
fn a_template_with_interfaces_is_refused_with_the_field_to_remove() {
    for (field, value) in [("subnetIds", "subnet-0000000a"), ("securityGroupIds", "sg-0000000a")] {
        story(async |sim| {
            add_templates(sim);
            let plan = sim.plan(NAME, &sim.order(NAME, &group(json!({"launchTemplate": "wired", field: value})))).await;
            let fault = plan.unwrap_err().fault;
            assert!(fault.hint.as_ref().unwrap().contains(&format!("Remove `{field}`")), "{fault:?}");
            apply(sim, &group(json!({"launchTemplate": "wired"}))).await;
        });
    }
}

#[test]
fn the_next_type_is_tried_after_any_refusal_that_concerns_one_type() {
    for (code, kind) in [
        ("UnfulfillableCapacity", Kind::Capacity),
        ("ReservationCapacityExceeded", Kind::Capacity),
        ("MaxSpotInstanceCountExceeded", Kind::Capacity),
        ("InsufficientCapacityOnHost", Kind::Capacity),
        ("VcpuLimitExceeded", Kind::Quota),
    ] {
        story(async |sim| {
            sim.world().aws.ec2.refused_types.insert("g5.xlarge".into(), code);
            assert_eq!(error(&fails(sim, &group(json!({"instanceType": "g5.xlarge"}))).await).kind, kind, "{code}");
            apply(sim, &group(json!({"instanceType": ["g5.xlarge", "m5.large"]}))).await;
        });
    }
}

#[test]
fn a_refusal_that_concerns_the_account_says_so() {
    for (code, words) in [
        ("PendingVerification", "validating"),
        ("Blocked", "AWS Support"),
        ("OptInRequired", "subscribe"),
        ("AuthFailure.ServiceLinkedRoleCreationNotPermitted", "--aws-service-name spot.amazonaws.com"),
    ] {
        story(async |sim| {
            sim.world().aws.ec2.refused_types.insert("t3.micro".into(), code);
            let run = fails(sim, &group(json!({}))).await;
            let fault = error(&run);
            assert!(fault.kind == Kind::Denied && fault.hint.as_ref().unwrap().contains(words), "{fault:?}");
        });
    }
}

#[test]
fn a_slow_shutdown_is_waited_out_and_an_endless_one_is_left_to_the_next_run() {
    for (minutes, status) in [(25, Status::Succeeded), (60, Status::Stuck)] {
        story(async |sim| {
            sim.world().aws.ec2.slow_shutdown = minutes * 60_000;
            apply(sim, &fleet()).await;
            let run = ends(sim, NAME, Order::Destroy, status).await;
            if status == Status::Stuck {
                assert!(error(&run).hint.as_ref().unwrap().contains("EC2 is still at work"), "{:?}", run.error);
                destroy(sim).await;
            }
        });
    }
}

#[test]
fn termination_protection_is_a_conflict_with_the_command_that_lifts_it() {
    story(async |sim| {
        let id = apply(sim, &fleet()).await.outputs.instances["web"].ids[1].clone();
        let protect = |on| sim.world().aws.edit_instance(&id, |instance| instance.is_protected = on).unwrap();
        protect(true);
        settle_sim::sleep(1_000).await;
        let run = ends(sim, NAME, Order::Destroy, Status::Stuck).await;
        let command = format!("--instance-id {id} --no-disable-api-termination");
        assert!(error(&run).kind == Kind::Conflict && error(&run).hint.as_ref().unwrap().contains(&command), "{run:?}");
        protect(false);
        destroy(sim).await;
    });
}
