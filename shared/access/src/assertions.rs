//! Checks each role's `can` and `cannot`.

use settle_spec::{Assertion, Document, Problem, Section};

use crate::{
    boundary::way_past_boundary,
    context::Context,
    evaluate::{Answer, Decision},
    question::{Quantifier, Question},
    review::Review,
};

/// An entry of `can` or `cannot`.
pub(crate) struct Claim<'a> {
    pub role: &'a str,
    pub path: String,
    pub question: Question,
    pub quantifier: Quantifier,
}

impl<'a> Review<'a> {
    /// Those that fail or cannot be decided.
    pub fn broken_assertions(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (key, _) in self.spec.roles.iter().filter(|(_, role)| role.has_assertions()) {
            let permissions = self.permissions(key);
            for claim in self.claims_of(key) {
                let answer = self.solver.ask(&permissions, &claim.question, claim.quantifier);
                problems.extend(self.problem_with(&claim, &answer));
            }
        }
        problems
    }

    pub(crate) fn claims_of(&self, key: &'a str) -> Vec<Claim<'a>> {
        let role = &self.spec.roles[key];
        let mut claims = Vec::new();
        for (name, list, quantifier) in [("can", &role.can, Quantifier::All), ("cannot", &role.cannot, Quantifier::Any)]
        {
            for (index, assertion) in list.iter().enumerate() {
                let path = format!("{}.{name}[{index}]", Section::Roles.at(key));
                claims.push(Claim { role: key, path, question: self.question(assertion), quantifier });
            }
        }
        claims
    }

    fn question(&self, assertion: &Assertion) -> Question {
        let text = |text: &Document| text.resolve_text(&|address| self.arns[address].clone());
        let with_key = |context: Context, (key, values): (&String, &Vec<_>)| context.with(key, values.iter().map(text));
        Question {
            action: assertion.action.clone(),
            resource: assertion.resource.as_ref().map(text),
            context: assertion.context.iter().fold(Context::default(), with_key),
        }
    }

    pub(crate) fn problem_with(&self, claim: &Claim<'_>, answer: &Answer) -> Option<Problem> {
        let Question { action, resource, .. } = &claim.question;
        let asked = resource.as_ref().map_or(action.clone(), |resource| format!("{action} on {resource}"));
        let (verdict, hint) = match (claim.quantifier, answer.decision) {
            (Quantifier::All, Decision::Allowed) | (Quantifier::Any, Decision::Denied) => return None,
            (Quantifier::All, Decision::Denied) => {
                (format!("the role must be allowed {asked}, and is not"), self.way_to_allow(claim))
            }
            (Quantifier::Any, Decision::Allowed) => {
                (format!("the role must not be allowed {asked}, and is"), "narrow that statement, or add a Deny")
            }
            (_, Decision::Depends) => (
                format!("it cannot be decided whether the role is allowed {asked}"),
                "give each key that it depends on under `context`, or [] for a key that is absent",
            ),
        };
        Some(Problem {
            path: claim.path.clone(),
            message: settle_spec::shortened(&format!("{verdict}: {}", answer.because.join("; ")), 1000),
            hint: Some(hint.into()),
            place: self.spec.source.places.get(&claim.path).copied(),
            file: self.spec.source.files.get(&claim.path).cloned(),
        })
    }

    fn way_to_allow(&self, claim: &Claim<'_>) -> &'static str {
        let role = &self.spec.roles[claim.role];
        let permissions = self.under_boundary(&Section::Roles.at(claim.role), role);

        if self.solver.ask(&permissions.boundary_alone(), &claim.question, Quantifier::All).decision != Decision::Denied
        {
            return "allow it in one of the role's policies, and take away any Deny";
        }
        let parameter = way_past_boundary(&claim.question.action).filter(|_| permissions.has_default_boundary());
        parameter.unwrap_or("give the role a `permissionsBoundary` from AllowedBoundaries that allows it")
    }
}
