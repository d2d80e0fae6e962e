//! Groups whose members are instances of the simulated EC2, and the launch templates that they follow.

use std::collections::BTreeMap;

use settle_core::ports::{
    AwsResult, GroupView, NewTemplateVersion, ScalingActivity, TemplateChoice, TemplateVersion, VersionChoice,
};

use super::{Aws, Millis, Part, folded, refuse};

#[derive(Clone, Default)]
pub struct Group {
    pub view: GroupView,
    pub is_refreshing: bool,
    pub activities: Vec<ScalingActivity>,
}

#[derive(Clone, Default)]
pub struct LaunchTemplate {
    pub versions: BTreeMap<u64, Version>,
    pub default: u64,
    /// The number of a deleted version is not used again.
    last_number: u64,
    client_tokens: BTreeMap<String, u64>,
}

#[derive(Clone, Default)]
pub struct Version {
    /// A name or an ARN.
    pub profile: Option<String>,
    /// Stands for all else that it says.
    pub release: u32,
    pub description: String,
}

impl LaunchTemplate {
    pub fn resolve(&self, choice: VersionChoice) -> Option<(u64, &Version)> {
        let number = match choice {
            VersionChoice::Latest => *self.versions.keys().next_back()?,
            VersionChoice::Default => self.default,
            VersionChoice::Number(number) => number,
        };
        Some((number, self.versions.get(&number)?))
    }

    pub fn add(&mut self, version: Version) -> u64 {
        self.last_number += 1;
        self.versions.insert(self.last_number, version);
        self.last_number
    }
}

impl Aws {
    /// Its first version names `profile`, and is the default.
    pub fn create_launch_template(&mut self, id: &str, profile: Option<&str>) {
        let mut template = LaunchTemplate::default();
        template.default = template.add(Version { profile: profile.map(Into::into), release: 1, ..Version::default() });
        self.launch_templates.set(id.into(), self.oldest_view(), Some(template));
    }

    pub fn create_group(&mut self, name: &str, template: &str, version: VersionChoice, members: usize) {
        let templates = vec![TemplateChoice { id: template.into(), version }];
        let view = GroupView { name: name.into(), templates, ..GroupView::default() };
        self.groups.set(name.into(), self.oldest_view(), Some(Group { view, ..Group::default() }));
        for _ in 0..members {
            self.scale_out(name);
        }
    }

    /// Launches one instance from the group's first template.
    pub fn scale_out(&mut self, name: &str) {
        let profile = self.launch_profile(name);
        let id = self.launch_member(name, profile.as_deref());
        self.groups.edit(&name.into(), self.now, |group| group.view.members.push(id));
    }

    /// Its owner releases an edited copy of the version that it launches from. Every read shows that at once.
    pub fn release_group(&mut self, name: &str, edit: impl FnOnce(&mut Version)) {
        let (name, visible_from) = (name.to_owned(), self.oldest_view());
        let TemplateChoice { id, version: choice } =
            self.groups.get(&name).expect("the group exists").view.templates[0].clone();
        let mut next = Version { description: String::new(), ..self.launch_version(&name).clone() };
        edit(&mut next);
        let mut number = 0;
        self.launch_templates.edit(&id, visible_from, |template| {
            number = template.add(next);
            if choice == VersionChoice::Default {
                template.default = number;
            }
        });
        if let VersionChoice::Number(_) = choice {
            self.groups
                .edit(&name, visible_from, |group| group.view.templates[0].version = VersionChoice::Number(number));
        }
    }

    pub fn launch_version(&self, group: &str) -> &Version {
        let choice = &self.groups.get(&group.into()).expect("the group exists").view.templates[0];
        let version = self.launch_templates.get(&choice.id).and_then(|template| template.resolve(choice.version));
        version.expect("no version that a group uses is deleted").1
    }

    /// The ARN of the profile that the group's next instance gets.
    pub fn launch_profile(&self, group: &str) -> Option<String> {
        let written = self.launch_version(group).profile.as_ref()?;
        Some(self.profiles.last_known(&folded(written)).map_or(written, |profile| &profile.arn).clone())
    }

    pub fn group(&mut self, name: &str) -> Option<Group> {
        let moment = self.seen(self.delays.describe);
        let mut group = self.groups.at(&name.into(), moment)?.clone();
        group
            .view
            .members
            .retain(|id| self.ec2.instances.at(id, moment).is_none_or(|member| !member.state(moment).is_ending()));
        Some(group)
    }

    pub fn all_groups(&mut self) -> Vec<GroupView> {
        let moment = self.seen(self.delays.describe);
        self.groups.all_at(moment).map(|(_, group)| GroupView { members: Vec::new(), ..group.view.clone() }).collect()
    }

    pub fn template_versions(&mut self, id: Option<&str>, choice: VersionChoice) -> AwsResult<Vec<TemplateVersion>> {
        let moment = self.seen(self.delays.describe);
        match id {
            Some(id) => Ok(vec![self.version_at(id, choice, moment)?]),
            None => self.launch_templates.all_at(moment).map(|(id, _)| self.version_at(id, choice, moment)).collect(),
        }
    }

    pub fn create_template_version(&mut self, request: &NewTemplateVersion) -> AwsResult<TemplateVersion> {
        let id = &request.template_id;
        self.version_at(id, VersionChoice::Number(request.source), self.now)?;
        let mut template = self.launch_templates.get(id).expect("it has a version").clone();
        let number = template.client_tokens.get(&request.client_token).copied().unwrap_or_else(|| {
            let Version { profile, release, .. } = template.versions[&request.source].clone();
            template.add(Version {
                profile: request.profile.clone().or(profile),
                release,
                description: request.description.clone(),
            })
        });
        template.client_tokens.insert(request.client_token.clone(), number);
        self.launch_templates.set(id.clone(), self.now, Some(template));
        self.version_at(id, VersionChoice::Number(number), self.now)
    }

    pub fn delete_template_version(&mut self, id: &str, number: u64) -> AwsResult<()> {
        if self.version_at(id, VersionChoice::Number(number), self.now).is_err() {
            return refuse(400, "launchTemplateVersionDoesNotExist", "The launch template version does not exist.");
        }
        if self.version_at(id, VersionChoice::Default, self.now)?.number == number {
            return refuse(400, "InvalidLaunchTemplateId.VersionDefault", "The default version cannot be deleted.");
        }
        self.launch_templates.edit(&id.into(), self.now, |template| drop(template.versions.remove(&number)));
        Ok(())
    }

    pub fn set_default_version(&mut self, id: &str, number: u64) -> AwsResult<()> {
        self.version_at(id, VersionChoice::Number(number), self.now)?;
        self.launch_templates.edit(&id.into(), self.now, |template| template.default = number);
        Ok(())
    }

    pub fn pin_template_version(&mut self, group: &str, id: &str, number: u64) -> AwsResult<()> {
        let Ok(version) = self.version_at(id, VersionChoice::Number(number), self.now) else {
            return refuse(400, "ValidationError", "The specified launch template version does not exist.");
        };
        if let Err(error) = self.try_profile(version.profile.as_deref()) {
            let message = format!("You must use a valid fully-formed launch template. {}", error.message);
            return refuse(400, "ValidationError", message);
        }
        self.groups.edit(&group.into(), self.now, |group| {
            for choice in group.view.templates.iter_mut().filter(|choice| choice.id == id) {
                choice.version = VersionChoice::Number(number);
            }
        });
        Ok(())
    }

    pub fn try_launch(&mut self, profile: Option<&str>) -> AwsResult<()> {
        self.try_profile(profile)?;
        refuse(412, "DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
    }

    fn try_profile(&mut self, written: Option<&str>) -> AwsResult<()> {
        let Some(written) = written else { return Ok(()) };
        let arn = self.profiles.last_known(&folded(written)).map_or(written, |profile| &profile.arn).to_owned();
        self.accept_profile(&arn)
    }

    /// A member has a fact only while its profile is not the one that the group launches with. So scaling changes none.
    pub(super) fn group_facts(&self, name: &String) -> Vec<(Part, String)> {
        let Some(group) = self.groups.get(name) else { return Vec::new() };
        if group.view.templates.is_empty() {
            return Vec::new();
        }
        let launches_with = self.launch_profile(name);
        let mut facts = vec![
            (Part::InstanceProfile, format!("{name}: profile {launches_with:?}")),
            (Part::ReleaseOf(name.clone()), format!("{name}: release {}", self.launch_version(name).release)),
        ];
        for (id, member) in group.view.members.iter().filter_map(|id| Some((id, self.ec2.instances.get(id)?))) {
            if member.ends_at.is_none() && member.profile() != launches_with.as_deref() {
                facts.push((Part::InstanceProfile, format!("{name}: member {id} has {:?}", member.profile())));
            }
        }
        facts
    }

    fn version_at(&self, id: &str, choice: VersionChoice, moment: Millis) -> AwsResult<TemplateVersion> {
        let Some((number, version)) = self.launch_templates.at(&id.into(), moment).and_then(|it| it.resolve(choice))
        else {
            return refuse(400, "InvalidLaunchTemplateId.VersionNotFound", "Could not find the specified version.");
        };
        Ok(TemplateVersion {
            template_id: id.into(),
            template_name: id.into(),
            number,
            description: version.description.clone(),
            profile: version.profile.clone(),
            fingerprint: version.release.to_string(),
        })
    }
}
