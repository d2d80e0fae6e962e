//! What the plan and the steps both ask about the versions of a launch template.

use crate::{
    classify::found,
    model::{AwsResult, GroupView, Target, TemplateChoice, TemplateVersion, VersionChoice},
    ports::AutoScalingReader,
};

/// Starts the description of each version that `settle` makes.
const OUR_MARK: &str = "Made by settle";

/// `None` if the template or the version does not exist.
pub async fn read(
    reader: &dyn AutoScalingReader,
    template: &str,
    version: VersionChoice,
) -> AwsResult<Option<TemplateVersion>> {
    Ok(found(reader.template_versions(Some(template), version).await)?.and_then(|mut versions| versions.pop()))
}

pub fn description(deployment: &str, group: &str, run: &str) -> String {
    // EC2 allows 255 characters.
    settle_spec::shortened(&format!("{OUR_MARK} in the run {run} of {deployment}, for {group}"), 250)
}

pub fn is_ours(version: &TemplateVersion) -> bool {
    version.description.starts_with(OUR_MARK)
}

/// A template may name a profile by its name or by its ARN.
pub fn is_same_profile(one: Option<&str>, other: Option<&str>) -> bool {
    one.map(Target::profile) == other.map(Target::profile)
}

/// Another group that a switch of this group's template would move, with the version that it follows.
///
/// A new version moves every group on `$Latest`. A new default moves every group on `$Default`.
pub fn neighbour<'a>(all: &'a [GroupView], group: &str, choice: &TemplateChoice) -> Option<(&'a str, VersionChoice)> {
    let is_moved = |theirs: &&TemplateChoice| {
        let both_follow_the_default =
            theirs.version == VersionChoice::Default && choice.version == VersionChoice::Default;
        theirs.id == choice.id && (theirs.version == VersionChoice::Latest || both_follow_the_default)
    };
    let mut others = all.iter().filter(|other| other.name != group);
    others.find_map(|other| Some((other.name.as_str(), other.templates.iter().find(is_moved)?.version)))
}

/// The message and the hint that refuse to move a neighbour.
pub fn explain_neighbour((other, version): (&str, VersionChoice), template: &str) -> (String, String) {
    (
        format!("the group {other} follows {version} of the launch template {template}, and would move too"),
        format!("Pin {other} to a version number, or give it a template of its own."),
    )
}
