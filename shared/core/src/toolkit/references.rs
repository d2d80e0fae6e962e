//! Follows a reference to a key of the spec, or checks one to something outside it.

use settle_spec::{Address, Document, GuardList, PolicyDocument, Reference, Section};

use super::{draft::Draft, scene::Scene};
use crate::model::{Holding, Kind, Op, Question, StepId, Target, Uses};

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
            Reference::Arn(arn) => self.as_iam_spells(arn),
            Reference::Key(key) => self.identities[&section.at(key)].entity.arn.clone(),
        }
    }

    /// IAM finds a role, policy or profile by its ARN in any letter case, and shows it in its own.
    pub fn as_iam_spells(&self, arn: &str) -> String {
        let seen = self.seen;
        let own = self.identities.values().map(|identity| &identity.entity.arn);
        let read =
            [seen.role(arn).map(|view| &view.arn), seen.profile(arn).map(|view| &view.arn)].into_iter().flatten();
        let mut known = (own.chain(read))
            .chain(seen.policies.values().map(|view| &view.arn))
            .chain(seen.attached.values().flat_map(|attached| &attached.policies))
            .chain(self.scene.attached_policies());
        known.find(|known| known.eq_ignore_ascii_case(arn)).map_or(arn, String::as_str).into()
    }

    pub fn resolve(&self, document: &Document) -> PolicyDocument {
        document.resolve(&|address| self.identities[address].entity.arn.clone())
    }

    /// The steps that create the roles which a document names as principals.
    pub fn principals_made_by(&self, document: &PolicyDocument) -> Vec<StepId> {
        let roles = document.aws_principals().into_iter().map(|arn| self.scene.role_target(&arn));
        roles.filter_map(|role| self.made_by.get(&role).copied()).collect()
    }

    pub fn use_policy(&mut self, reference: &Reference, user: &Address) -> String {
        let arn = self.arn_of(Section::Policies, reference);
        let is_outside = matches!(reference, Reference::Arn(_));
        self.require_lasting(&Target::policy(&arn), &arn, user);
        if is_outside && self.seen.policies.values().all(|view| view.arn != arn) && !self.scene.has_attached(&arn) {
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
            // Only the service that is given the ARN can tell whether a role of another account exists.
            Reference::Arn(_) if passed_to.is_none() && !self.scene.is_local(&arn) => {}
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
        self.require_lasting(&Target::role(arn), arn, user);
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
        self.require_lasting(&Target::profile(&arn), &arn, user);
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
            steps.extend(self.settle_role(role, user));
        }
        steps
    }

    /// Whether a role or profile that no read shows may only be too new for that: we have just made it, or have just put
    /// something on another's.
    pub fn may_be_too_new_to_see(&self, target: &Target) -> bool {
        let (holdings, now) = (self.scene.holdings, self.scene.now);
        if self.seen.removers.contains_key(target) {
            return false;
        }
        match holdings.iter().find(|holding| holding.entity().is_some() && holding.target() == *target) {
            Some(own) => own.is_recent(now),
            None => holdings.iter().filter(|holding| holding.is_recent(now)).any(|holding| {
                Uses::of_holdings(std::slice::from_ref(holding)).0.get(target).is_some_and(|it| !it.users.is_empty())
            }),
        }
    }

    /// The pause after which a workload may start on the role. Somebody else may have put one of our policies on it.
    pub fn settle_role(&mut self, role: &str, user: &Address) -> Option<StepId> {
        let (target, seen) = (Target::role(role), self.seen);
        let is_new = self.made_by.contains_key(&target);
        let may_have = |policy| !is_new && seen.attached.get(&target).is_none_or(|it| it.policies.contains(policy));
        let edits = self.plan.ops().filter_map(|(id, op)| {
            matches!(op, Op::PutPolicyDocument { policy, .. } if may_have(policy)).then_some(id)
        });
        for edit in edits.collect::<Vec<_>>() {
            self.note_change(&target, user, edit);
        }
        self.settle(&target, user)
    }
}
