//! The blocks that make Terraform forget what is imported, without destroying it.

use std::collections::{BTreeMap, BTreeSet};

use super::state::Resource;
use crate::keys::{as_word, unused};

const HEADING: &str = "\
# Terraform forgets these resources, and destroys nothing. Put this file in the root module, delete their `resource`
# blocks, and apply, before you apply the spec. It needs Terraform 1.7 or OpenTofu 1.10.
";

pub fn blocks(resources: &[Resource<'_>], imported: &BTreeSet<String>) -> String {
    let mut by_block = BTreeMap::<_, Vec<_>>::new();
    for resource in resources.iter().filter(|it| !it.is_data && it.kind.starts_with("aws_iam_")) {
        by_block.entry(resource.block()).or_default().push(resource);
    }
    let (mut text, mut names) = (HEADING.to_owned(), BTreeSet::new());
    for (block, instances) in by_block {
        let (ours, others): (Vec<&Resource<'_>>, Vec<_>) =
            instances.into_iter().partition(|it| imported.contains(&it.address));
        if others.is_empty() {
            text += &removed(&block);
            continue;
        }
        // `removed` covers every instance of a block, so one instance first moves to an address of its own.
        for Resource { address, kind, name, .. } in ours {
            let spare = format!("{kind}.{}", unused(&as_word(&format!("settle {name}")), &mut names));
            text +=
                "\n# The other instances of this block stay. Take only this one out of its `count` or `for_each`.\n";
            text += &format!("moved {{\n  from = {address}\n  to   = {spare}\n}}\n{}", removed(&spare));
        }
    }
    text
}

/// Without `lifecycle`, Terraform would destroy it.
fn removed(address: &str) -> String {
    format!("\nremoved {{\n  from = {address}\n\n  lifecycle {{\n    destroy = false\n  }}\n}}\n")
}
