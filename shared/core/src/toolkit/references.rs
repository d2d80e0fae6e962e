//! Follows a reference to a key of the spec, or checks one to something outside it.

use settle_spec::{Address, Document, GuardList, PolicyDocument, Reference, Section};

use super::Draft;
use crate::{Kind, inventory::Holding, plan::StepId, target::Target};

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

    /// The steps that make the roles which a document names as principals.
    pub fn principals_made_by(&self, document: &PolicyDocument) -> Vec<StepId> {
        document.aws_principals().iter().filter_map(|arn| self.made_by.get(&Target::role(arn)).copied()).collect()
    }

    pub fn policy(&mut self, reference: &Reference, user: &Address) -> String {
        let arn = self.arn_of(Section::Policies, reference);
        if matches!(reference, Reference::Arn(_))
            && !self.seen.policies.contains_key(&arn)
            && !self.scene.has_attached(&arn)
        {
            if arn.contains("::aws:policy/") {
                let hint = "Check its name and its path, such as service-role/.";
                self.refuse(Kind::Invalid, user, format!("AWS has no managed policy {arn}"), hint);
            } else {
                self.refuse_absent(user, format!("the policy {arn}"));
            }
        }
        arn
    }

    /// With a `service`, the role is to be passed to it.
    pub fn role(&mut self, reference: &Reference, service: Option<&str>, user: &Address) -> String {
        let arn = self.arn_of(Section::Roles, reference);
        match (reference, service) {
            (Reference::Arn(_), _) => self.check_outside_role(&arn, service, user),
            (Reference::Key(_), Some(_)) => self.permit(GuardList::PassableRoles, &arn, user),
            (Reference::Key(_), None) => {}
        }
        arn
    }

    fn check_outside_role(&mut self, arn: &str, service: Option<&str>, user: &Address) {
        let Some(view) = self.seen.role(arn).filter(|view| view.arn == arn) else {
            return self.refuse_absent(user, format!("the role {arn}"));
        };
        let Some(service) = service else { return };
        self.permit(GuardList::PassableRoles, arn, user);
        if !view.settings.trust.trusts_service(service) {
            let hint = format!("Add {service}.amazonaws.com to that role's trust policy.");
            self.refuse(Kind::Invalid, user, format!("the role {arn} does not trust {service}.amazonaws.com"), hint);
        }
    }

    /// The profile's ARN, and its role's.
    pub fn profile(&mut self, reference: &Reference, user: &Address) -> (String, Option<String>) {
        let arn = self.arn_of(Section::InstanceProfiles, reference);
        if let Some(held) = self.plan.holdings.iter().filter_map(Holding::profile).find(|held| held.entity.arn == arn) {
            return (arn, Some(held.role.clone()));
        }
        let role = match self.seen.profile(&arn).filter(|view| view.arn == arn) {
            Some(view) => view.role.clone(),
            None => {
                self.refuse_absent(user, format!("the instance profile {arn}"));
                return (arn, None);
            }
        };
        match &role {
            Some(role) => self.check_outside_role(role, Some("ec2"), user),
            None => self.refuse_absent(user, format!("a role in the instance profile {arn}")),
        }
        (arn, role)
    }

    /// The steps after which an instance may be put on the profile.
    pub fn profile_ready(&mut self, (profile, role): &(String, Option<String>), user: &Address) -> Vec<StepId> {
        let settled = role.as_ref().and_then(|role| self.settled(&Target::role(role), user));
        settled.into_iter().chain(self.made_by.get(&Target::profile(profile)).copied()).collect()
    }

    /// A step that replaces somebody's role or profile must be able to put it back.
    pub fn permit_putting_back(&mut self, role: &str, user: &Address) {
        if let Err(mut problem) = self.scene.installation.guardrails.permit(GuardList::PassableRoles, role, user) {
            problem.message = format!("its present role could not be put back: {}", problem.message);
            self.note_problem(Kind::Denied, problem, false);
        }
    }
}
