//! The sizes and speeds that each type of EBS volume can have.

use std::ops::RangeInclusive;

use super::object::Object;

pub(crate) const TYPES: [&str; 5] = ["gp3", "gp2", "io1", "io2", "standard"];
/// A gp3 volume has so many whatever its size.
const GP3_BASE_IOPS: u32 = 3000;
const IOPS_PER_MIB_OF_THROUGHPUT: u32 = 4;

struct Limits {
    size: RangeInclusive<u32>,
    iops: Option<RangeInclusive<u32>>,
    iops_per_gib: Option<u32>,
    throughput: Option<RangeInclusive<u32>>,
}

/// Without a type the image decides, so anything passes that some type allows.
fn limits(volume_type: Option<&str>) -> Limits {
    let (size, iops, iops_per_gib, throughput) = match volume_type {
        Some("gp3") => (1..=65_536, Some(GP3_BASE_IOPS..=80_000), Some(500), Some(125..=2000)),
        Some("gp2") => (1..=16_384, None, None, None),
        Some("io1") => (4..=16_384, Some(100..=64_000), Some(50), None),
        Some("io2") => (4..=65_536, Some(100..=256_000), Some(1000), None),
        Some("standard") => (1..=1024, None, None, None),
        _ => (1..=65_536, Some(100..=256_000), None, Some(125..=2000)),
    };
    Limits { size, iops, iops_per_gib, throughput }
}

/// The volume's `size`, `iops` and `throughput`.
pub(crate) fn read(volume: &Object, volume_type: Option<&str>) -> (Option<u32>, Option<u32>, Option<u32>) {
    let (limits, type_name) = (limits(volume_type), volume_type.unwrap_or_default());
    let number = |name, range: Option<RangeInclusive<u32>>| {
        volume.optional(name, |field| match range.clone() {
            Some(range) => field.number(range),
            None => field.refuse(format!("a volume of type {type_name} takes no `{name}`"), "remove it, or use gp3"),
        })
    };
    if type_name.starts_with("io") {
        volume.require("iops", "io1 and io2 have no default for it");
    }
    let (size, iops) = (number("size", Some(limits.size)), number("iops", limits.iops));
    let throughput = number("throughput", limits.throughput);

    if let (Some(size), Some(iops), Some(per_gib), Some(field)) = (size, iops, limits.iops_per_gib, volume.get("iops"))
    {
        let most = (size * per_gib).max(if type_name == "gp3" { GP3_BASE_IOPS } else { 0 });
        if iops > most {
            let hint = format!("raise `size` to {}, or lower `iops` to {most}", iops.div_ceil(per_gib));
            field.report(format!("a {type_name} volume has at most {per_gib} IOPS for each GiB"), hint);
        }
    }
    if let (Some(iops), Some(throughput), Some(field), "gp3") = (iops, throughput, volume.get("throughput"), type_name)
    {
        let (needed, most) = (throughput * IOPS_PER_MIB_OF_THROUGHPUT, iops / IOPS_PER_MIB_OF_THROUGHPUT);
        if iops < needed {
            let message = format!("a gp3 volume needs {IOPS_PER_MIB_OF_THROUGHPUT} IOPS for each MiB/s");
            field.report(message, format!("raise `iops` to {needed}, or lower `throughput` to {most}"));
        }
    }
    (size, iops, throughput)
}
