//! A root volume that EC2 would refuse is refused offline, and one that it takes is left as it was written.

use settle_spec::{RootVolume, Spec};

use crate::{assert_refused, read};

fn with_volume(fields: &str) -> String {
    format!("instances: {{web: {{imageId: ami-1, instanceType: t3.micro, rootVolume: {{{fields}}}}}}}")
}

fn volume(fields: &str) -> RootVolume {
    read(with_volume(fields)).instances["web"].root_volume.clone().unwrap()
}

#[test]
fn a_setting_that_the_type_lacks_or_needs_is_named() {
    for (fields, words) in [
        ("type: gp2, iops: 3000", "rootVolume.iops: a volume of type gp2 takes no `iops`"),
        ("type: standard, iops: 100", "rootVolume.iops: a volume of type standard takes no `iops`"),
        ("type: gp2, throughput: 125", "rootVolume.throughput: a volume of type gp2 takes no `throughput`"),
        ("type: standard, throughput: 125", "takes no `throughput`"),
        ("type: io1, iops: 3000, throughput: 250", "takes no `throughput`"),
        ("type: io2, iops: 3000, throughput: 250", "takes no `throughput`"),
        ("type: io1", "`iops` is missing"),
        ("type: io2, size: 20", "`iops` is missing"),
        ("type: io2, iops: many", "whole number"),
        ("type: io3, throughput: 250", "expected one of"),
    ] {
        assert_refused(&with_volume(fields), words);
    }
}

#[test]
fn each_type_has_its_own_ranges() {
    for (frame, least, most) in [
        ("type: gp3, size: N", 1, 65_536),
        ("type: gp2, size: N", 1, 16_384),
        ("type: io1, iops: 100, size: N", 4, 16_384),
        ("type: io2, iops: 100, size: N", 4, 65_536),
        ("type: standard, size: N", 1, 1024),
        ("type: gp3, iops: N", 3000, 80_000),
        ("type: io1, iops: N", 100, 64_000),
        ("type: io2, iops: N", 100, 256_000),
        ("type: gp3, throughput: N", 125, 2000),
        ("size: N", 1, 65_536),
        ("iops: N", 100, 256_000),
        ("throughput: N", 125, 2000),
    ] {
        let fields = |number: u32| frame.replace('N', &number.to_string());
        assert_ne!(volume(&fields(least)), volume(&fields(most)));
        for number in [least - 1, most + 1] {
            assert_refused(&with_volume(&fields(number)), &format!("from {least} to {most}"));
        }
    }
}

#[test]
fn speed_is_limited_by_size_and_the_hint_gives_a_value_that_fits() {
    for (too_fast, hint, mended) in [
        ("type: io1, size: 20, iops: 1001", "raise `size` to 21", "type: io1, size: 21, iops: 1001"),
        ("type: io1, size: 20, iops: 1001", "lower `iops` to 1000", "type: io1, size: 20, iops: 1000"),
        ("type: io2, size: 8, iops: 8001", "lower `iops` to 8000", "type: io2, size: 8, iops: 8000"),
        ("type: gp3, size: 8, iops: 4001", "raise `size` to 9", "type: gp3, size: 9, iops: 4001"),
        ("type: gp3, size: 2, iops: 3001", "lower `iops` to 3000", "type: gp3, size: 2, iops: 3000"),
        ("type: gp3, iops: 3000, throughput: 751", "raise `iops` to 3004", "type: gp3, iops: 3004, throughput: 751"),
        ("type: gp3, iops: 3000, throughput: 751", "`throughput` to 750", "type: gp3, iops: 3000, throughput: 750"),
    ] {
        assert_refused(&with_volume(too_fast), hint);
        volume(mended);
    }
}

#[test]
fn without_a_type_the_image_decides() {
    assert_eq!(volume("size: 1, iops: 100000, throughput: 2000").iops, Some(100_000));
}

/// The volume is part of an instance's shape, so filling in `encrypted` here would replace running instances.
#[test]
fn a_key_needs_no_encrypted_and_adds_none() {
    assert_eq!(
        volume("kmsKeyId: alias/ebs"),
        RootVolume { kms_key_id: Some("alias/ebs".into()), ..Default::default() }
    );
    assert_refused(&with_volume("kmsKeyId: alias/ebs, encrypted: false"), "contradicts");
}

#[test]
fn a_stored_spec_opens_whatever_its_volume() {
    let mut stored = serde_json::to_value(read(with_volume("type: gp2"))).unwrap();
    stored["instances"]["web"]["rootVolume"]["throughput"] = 4000.into();
    let opened: Spec = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(serde_json::to_value(opened).unwrap(), stored);
}
