//! Follows a reference to a key of the spec, or checks one to something outside it.

use settle_spec::{Address, Document, GuardList, PolicyDocument, Reference, Section};

use super::{draft::Draft, scene::Scene};
use crate::model::{Holding, Kind, Question, StepId, Target};

/// The service that passes a profile's role to instances.
pub const EC2: &str = "ec2";

pub struct ProfileInUse {
    pub arn: String,
    /// `None` only in a plan that is refused.
    pub role: Option<String>,
}

/// The ARNs among `references`. They name resources outside the spec, which must be read.
pub fn outside_arns<'r>(references: impl Iterator<Item = &'r Reference>) -> impl Iterator<Item = &'r str> {
    references.filter_map(|reference| if let Reference::Arn(arn) = reference { Some(arn.as_str()) } else { None })
}

/// The reads that [`Draft::use_policy`] needs.
pub fn policy_questions<'r>(scene: &Scene<'_>, references: impl Iterator<Item = &'r Reference>) -> Vec<Question> {
    let unknown = outside_arns(references).filter(|arn| !scene.has_attached(arn));
    unknown.map(|arn| Question::PolicyExists(arn.into())).collect()
}

/// Each `use_` method returns the ARN, and refuses the plan if `user` cannot use what it names.
impl Draft<'_> {
    pub fn arn_of(&self, section: Section, reference: &Reference) -> String {
        match reference {
            Reference::Arn(arn) => arn.clone(),
            Reference::Key(key) => self.identities[&section.at(key)].entity.arn.clone(),
        }
    }

    pub fn resolve(&self, document: &Document) -> PolicyDocument {
        document.resolve(&|address| self.identities[address].entity.arn.clone())
    }

    /// The steps that create the roles which a document names as principals.
    pub fn principals_made_by(&self, document: &PolicyDocument) -> Vec<StepId> {
        document.aws_principals().iter().filter_map(|arn| self.made_by.get(&Target::role(arn)).copied()).collect()
    }

    pub fn use_policy(&mut self, reference: &Reference, user: &Address) -> String {
        let arn = self.arn_of(Section::Policies, reference);
        let is_outside = matches!(reference, Reference::Arn(_));
        if is_outside && !self.seen.policies.contains_key(&arn) && !self.scene.has_attached(&arn) {
            if arn.contains("::aws:policy/") {
                let hint = "Check its name and its path, such as service-role/.";
                self.refuse(Kind::Invalid, user, format!("AWS has no managed policy {arn}"), hint);
            } else {
                self.refuse_absent(user, format!("the policy {arn}"));
            }
        }
        arn
    }

    /// `passed_to` is the service that is to assume the role, if any.
    pub fn use_role(&mut self, reference: &Reference, passed_to: Option<&str>, user: &Address) -> String {
        let arn = self.arn_of(Section::Roles, reference);
        match reference {
            Reference::Arn(_) => self.check_outside_role(&arn, passed_to, user),
            Reference::Key(_) if passed_to.is_some() => self.require_listed(GuardList::PassableRoles, &arn, user),
            Reference::Key(_) => {}
        }
        arn
    }

    fn check_outside_role(&mut self, arn: &str, passed_to: Option<&str>, user: &Address) {
        let Some(view) = self.seen.role(arn).filter(|view| view.arn == arn) else {
            return self.refuse_absent(user, format!("the role {arn}"));
        };
        let Some(service) = passed_to else { return };
        self.require_listed(GuardList::PassableRoles, arn, user);
        if !view.settings.trust.trusts_service(service) {
            let hint = format!("Add {service}.amazonaws.com to that role's trust policy.");
            self.refuse(Kind::Invalid, user, format!("the role {arn} does not trust {service}.amazonaws.com"), hint);
        }
    }

    pub fn use_profile(&mut self, reference: &Reference, user: &Address) -> ProfileInUse {
        let arn = self.arn_of(Section::InstanceProfiles, reference);
        if let Some(held) = self.plan.holdings.iter().filter_map(Holding::profile).find(|held| held.entity.arn == arn) {
            return ProfileInUse { arn, role: Some(held.role.clone()) };
        }
        let Some(view) = self.seen.profile(&arn).filter(|view| view.arn == arn) else {
            self.refuse_absent(user, format!("the instance profile {arn}"));
            return ProfileInUse { arn, role: None };
        };
        match &view.role {
            Some(role) => self.check_outside_role(role, Some(EC2), user),
            None => self.refuse_absent(user, format!("a role in the instance profile {arn}")),
        }
        ProfileInUse { arn, role: view.role.clone() }
    }

    /// Returns the steps after which an instance may be put on the profile, and adds the pause among them.
    pub fn wait_for_profile(&mut self, profile: Option<&ProfileInUse>, user: &Address) -> Vec<StepId> {
        let Some(ProfileInUse { arn, role }) = profile else { return Vec::new() };
        let mut steps = Vec::from_iter(self.made_by.get(&Target::profile(arn)).copied());
        if let Some(role) = role {
            steps.extend(self.settle(&Target::role(role), user));
        }
        steps
    }
}
