//! Plans what changes on an instance that stays.

use serde_json::json;
use settle_spec::{Address, MetadataOptions};

use super::shape;
use crate::{
    kinds::association::plan::set_profile,
    model::{Change, HeldInstance, Holding, Kind, Op, Step},
    toolkit::{Draft, Field, ProfileInUse},
};

pub struct Update<'a> {
    pub address: &'a Address,
    pub holding: &'a Holding,
    pub held: &'a HeldInstance,
    pub wanted: &'a HeldInstance,
    pub profile: Option<&'a ProfileInUse>,
}

/// Whether we have given the instance security groups, or may have in a stuck run.
pub fn has_listed_groups(holding: &Holding, held: &HeldInstance) -> bool {
    !held.security_group_ids.is_empty() || holding.possible_ops().any(|op| matches!(op, Op::SetSecurityGroups { .. }))
}

pub fn sorted(groups: &[String]) -> Vec<String> {
    let mut groups = groups.to_vec();
    groups.sort();
    groups
}

impl Update<'_> {
    pub fn plan(&self, draft: &mut Draft<'_>) {
        self.tags(draft);
        self.security_groups(draft);
        self.metadata_options(draft);
        self.profile(draft);
    }

    fn tags(&self, draft: &mut Draft<'_>) {
        let observed = draft.seen.instances.get(self.id()).map_or(&self.held.tags, |view| &view.tags);
        let recorded = self.holding.with_leftover_tags(&self.held.tags, &self.wanted.tags);
        let field = self.field(draft, &self.wanted.tags, observed, &recorded);
        let retag = |tags| Op::RetagInstance { instance: self.id().into(), tags };
        if let Some(step) = field.retag(self.step("set the tags"), retag) {
            draft.add(step);
        }
    }

    fn security_groups(&self, draft: &mut Draft<'_>) {
        let Some(wanted) = self.wanted_groups(draft) else { return };
        let listed = &self.held.security_group_ids;
        let observed = sorted(draft.seen.instances.get(self.id()).map_or(listed, |view| &view.security_group_ids));
        // With no groups listed, an instance has whichever EC2 gave it.
        let recorded = if listed.is_empty() { &observed } else { listed };
        let Some(edit) = self.field(draft, &wanted, &observed, recorded).edit() else { return };
        let set = |groups: &Vec<String>| Op::SetSecurityGroups { instance: self.id().into(), groups: groups.clone() };
        let step = (self.step("set the security groups"))
            .op(set(&wanted))
            .undo(edit.prior.filter(|prior| !prior.is_empty()).map(set))
            .shows(json!({"securityGroupIds": edit.before}), json!({"securityGroupIds": wanted}))
            .because(edit.reason);
        draft.add(step);
    }

    /// When the list is taken out of the spec, the instance gets the groups that a new one would.
    fn wanted_groups(&self, draft: &mut Draft<'_>) -> Option<Vec<String>> {
        let listed = &self.wanted.security_group_ids;
        if !listed.is_empty() || !has_listed_groups(self.holding, self.held) {
            return Some(listed.clone()).filter(|listed| !listed.is_empty());
        }
        let seen = draft.seen;
        let template = seen.launch_templates.get(&self.address.key).cloned().unwrap_or_default();
        let vpc = seen.instance_details.get(self.id()).and_then(|details| details.vpc_id.as_ref());
        let groups = if template.security_group_ids.is_empty() {
            Vec::from_iter(vpc.and_then(|vpc| seen.default_security_groups.get(vpc)).cloned())
        } else {
            sorted(&template.security_group_ids)
        };
        if groups.is_empty() || template.has_security_groups_by_name {
            let message = "without `securityGroupIds`, settle cannot tell which groups a new instance would get";
            draft.refuse(Kind::Invalid, self.address, message, "List them by id, even the VPC's default group.");
            return None;
        }
        Some(groups)
    }

    fn metadata_options(&self, draft: &mut Draft<'_>) {
        let (recorded, wanted) =
            (shape::metadata_options(&self.held.shape), shape::metadata_options(&self.wanted.shape));
        if recorded == wanted && self.holding.possible_writes.is_empty() {
            return;
        }
        if let (Some(limit), None) = (recorded.hop_limit, wanted.hop_limit) {
            let warning = format!("{} keeps its hop limit of {limit}; give `hopLimit` to change it", self.id());
            draft.warn(self.address, warning);
        }
        let observed = draft.seen.instance_details.get(self.id()).map_or(recorded, |details| details.metadata_options);
        // EC2 takes a hop limit that is not given from the image or the account, so any will do.
        let recorded = MetadataOptions { hop_limit: recorded.hop_limit.or(observed.hop_limit), ..recorded };
        let field = self.field(draft, &wanted, &observed, &recorded);
        let fits = |it: &MetadataOptions, wanted: &MetadataOptions| {
            *it == MetadataOptions { hop_limit: wanted.hop_limit.or(it.hop_limit), ..*wanted }
        };
        let Some(edit) = field.edit_by(fits) else { return };
        let set = |options: &MetadataOptions| Op::SetMetadataOptions { instance: self.id().into(), options: *options };
        let step = (self.step("set the metadata options"))
            .op(set(&wanted))
            .undo(edit.prior.map(set))
            .shows(json!({"metadataOptions": edit.before}), json!({"metadataOptions": wanted}))
            .because(edit.reason);
        draft.add(step);
    }

    /// If the spec has never named a profile, one that came from a launch template is left alone.
    fn profile(&self, draft: &mut Draft<'_>) {
        let may_have_set_one = self.holding.possible_ops().any(|op| matches!(op, Op::Associate { .. }));
        if self.wanted.profile.is_some() || self.held.profile.is_some() || may_have_set_one {
            let observed = draft.seen.instances.get(self.id()).map_or(&self.held.profile, |view| &view.profile);
            let field = self.field(draft, &self.wanted.profile, observed, &self.held.profile);
            set_profile(draft, self.step("set the profile"), self.id(), &field, self.profile);
        }
    }

    fn field<'f, T>(&self, draft: &Draft<'_>, wanted: &'f T, observed: &'f T, recorded: &'f T) -> Field<'f, T> {
        Field { wanted, observed, recorded: Some(recorded), recent: self.holding.is_recent(draft.scene.now) }
    }

    fn step(&self, summary: &str) -> Step {
        Step::new(self.address, Change::Update, format!("{summary} of {}", self.id())).writes(&self.holding.token)
    }

    fn id(&self) -> &str {
        self.held.id.as_deref().unwrap_or_default()
    }
}
