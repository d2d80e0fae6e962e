//! Findings: statements that are valid, and will not do what they seem to say.

mod boundary;
mod breadth;
mod mismatch;
mod unknown_action;
mod written;

use settle_spec::{Finding, FindingCode, Section, limits::MAX_PROBLEMS};

use self::written::{Remark, Written};
use crate::{budget::Checked, review::Review, spelling};

impl Review<'_> {
    /// In the order of the spec's text, and without those that it ignores. It stops at the limit of problems.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = self.spec.source.stray_variables.clone();
        findings.extend(self.unknown_actions_in_assertions());
        findings.extend(self.unread_boundaries());
        findings.retain(|finding| !self.ignores(&finding.resource, finding.code));
        for document in written::documents(self) {
            self.solver.budget.begin_check();
            let mut remarks = Vec::new();
            let limits = boundary::Limits::of(self, &document);
            for statement in document.statements() {
                let room = MAX_PROBLEMS.saturating_sub(findings.len() + remarks.len());
                if room > 0
                    && let Err(why) = self.remark_on(&statement, &limits, room, &mut remarks)
                {
                    let message = format!("this statement and those after it were not checked: {why}");
                    remarks.push(statement.remark(
                        FindingCode::NotChecked,
                        message,
                        "use fewer wildcards, or split the policy",
                    ));
                    break;
                }
            }
            remarks.retain(|remark| !self.ignores(&document.resource, remark.code));
            findings.extend(remarks.into_iter().map(|remark| remark.into_finding(&document, &self.spec.source)));
        }
        findings.sort_by_key(|finding| (finding.file.clone(), finding.place.map(|place| place.offset)));
        findings.truncate(MAX_PROBLEMS);
        findings
    }

    fn remark_on(
        &self,
        statement: &Written<'_>,
        limits: &[boundary::Limits],
        room: usize,
        remarks: &mut Vec<Remark>,
    ) -> Checked<()> {
        let is_wanted = |code| !self.ignores(&statement.document.resource, code);
        let budget = &self.solver.budget;
        if is_wanted(FindingCode::UnknownAction) {
            unknown_action::check(statement, room, budget, remarks)?;
        }
        if is_wanted(FindingCode::ResourceMismatch) {
            mismatch::check(statement, self.solver, remarks)?;
        }
        remarks.extend(breadth::check(statement, limits).into_iter().filter(|remark| is_wanted(remark.code)));
        if is_wanted(FindingCode::OutsideBoundary) {
            for limit in limits {
                limit.check(statement, self.solver, remarks)?;
            }
        }
        Ok(())
    }

    /// A misspelt action under `cannot` would hold for ever.
    fn unknown_actions_in_assertions(&self) -> Vec<Finding> {
        let claims = self.spec.roles.keys().flat_map(|key| self.claims_of(key));
        let findings = claims.filter_map(|claim| {
            let (message, hint) = spelling::complaint(&claim.question.action)?;
            let (resource, place) = (Section::Roles.at(claim.role), self.spec.source.places.get(&claim.path).copied());
            let file = self.spec.source.files.get(&claim.path).cloned();
            Some(Finding { resource, code: FindingCode::UnknownAction, path: claim.path, message, hint, place, file })
        });
        findings.take(MAX_PROBLEMS).collect()
    }

    /// Offline, a boundary of the role's own is never read, and that is no news.
    fn unread_boundaries(&self) -> impl Iterator<Item = Finding> {
        let roles = self.spec.roles.iter().filter(|(_, role)| self.is_real && role.has_own_documents());
        roles.filter_map(|(key, role)| {
            let resource = Section::Roles.at(key);
            let boundary = self.under_boundary(&resource, role).first_unread()?.to_owned();
            Some(Finding {
                path: resource.to_string(),
                resource,
                code: FindingCode::NotChecked,
                message: format!("{boundary} could not be read, so what it takes away is not known"),
                hint: "check that the policy exists, and that settle may call iam:GetPolicyVersion on it".into(),
                place: None,
                file: None,
            })
        })
    }

    fn ignores(&self, resource: &settle_spec::Address, code: FindingCode) -> bool {
        match resource.section {
            Section::Policies => self.spec.policies.get(&resource.key).is_some_and(|it| it.ignore.contains(&code)),
            Section::Roles => self.spec.roles.get(&resource.key).is_some_and(|it| it.ignore.contains(&code)),
            _ => false,
        }
    }
}
