//! Asks whether a role may do something, where the action and the resource may be patterns.

use std::collections::HashSet;

use settle_spec::{Problem, Spec, is_action, shortened};

use crate::{
    actions,
    budget::Checked,
    catalogue::Action,
    context::{Context, SYSTEM_TAG},
    evaluate::{Answer, Decision},
    pattern::Pattern,
    permissions::Permissions,
    rules::Rules,
    solver::{Query, Slice, Solver},
    spelling,
};

#[derive(Clone, Debug)]
pub struct Question {
    pub action: String,
    /// `None` asks whether there is any one resource.
    pub resource: Option<String>,
    pub context: Context,
}

impl Question {
    /// Checks one that does not come from a spec, for the role with this key.
    pub fn check(&self, spec: &Spec, role: &str) -> Result<(), Problem> {
        const LONGEST: usize = 2048;
        let refuse = |message: String, hint: String| {
            Err(Problem { path: String::new(), message, hint: Some(hint), place: None, file: None })
        };
        if !spec.roles.contains_key(role) {
            let keys = shortened(&Vec::from_iter(spec.roles.keys().map(String::as_str)).join(", "), 200);
            let hint = if keys.is_empty() { "the spec has no roles".into() } else { format!("its keys are {keys}") };
            return refuse(format!("there is no {:?} under `roles`", shortened(role, 64)), hint);
        }
        if !is_action(&self.action) || self.action.len() > LONGEST {
            let hint = "write SERVICE:Action, such as s3:GetObject".into();
            return refuse(format!("{:?} is not an action", shortened(&self.action, 160)), hint);
        }
        match self.resource.as_deref().filter(|it| (*it != "*" && !it.starts_with("arn:")) || it.len() > LONGEST) {
            Some(resource) => {
                let hint = "write an ARN such as arn:aws:s3:::BUCKET/KEY, or leave it out".into();
                refuse(format!("{:?} is not an ARN", shortened(resource, 160)), hint)
            }
            None => Ok(()),
        }
    }
}

/// What a pattern in a question stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    All,
    Any,
}

/// A decision, and a request that shows it.
struct Witnessed<'a> {
    decision: Decision,
    action: Action<'a>,
    resource: String,
}

/// One question about one role.
struct Inquiry<'a> {
    solver: &'a Solver,
    role: &'a Rules,
    /// Rules that allow just what is asked about.
    asked: &'a Rules,
    actions: &'a [Action<'a>],
}

impl Solver {
    pub fn ask(&self, permissions: &Permissions<'_>, question: &Question, quantifier: Quantifier) -> Answer {
        self.budget.begin_check();
        let mut answer = self
            .answer(permissions, question, quantifier)
            .unwrap_or_else(|why| Answer { decision: Decision::Depends, because: vec![why.to_string()] });
        if let Some((message, hint)) = spelling::complaint(&question.action) {
            answer.because.push(format!("{message} ({hint})"));
        }
        let relies_on_tag = permissions.has_default_boundary() && question.context.get(SYSTEM_TAG).is_none();
        if answer.decision == Decision::Allowed && relies_on_tag && quantifier == Quantifier::All {
            answer.because.push("the resource is taken not to have the tag settle:system".into());
        }
        answer
    }

    fn answer(&self, permissions: &Permissions<'_>, question: &Question, quantifier: Quantifier) -> Checked<Answer> {
        self.budget.spend(1)?;
        let role = Rules::given(permissions, &question.context);
        self.budget.spend(role.size())?;
        let resource = question.resource.as_deref().unwrap_or("*");
        let asked = Rules::allowing(&question.action, Pattern::glob(resource));
        let pattern = &asked.statements[0].actions[0];
        let mut actions = actions::named_by(pattern);
        if pattern.stand_in.is_none() {
            // AWS asks about `*` for an action that takes no resource, whatever the call names.
            if actions[0].takes_no_resource() {
                return Ok(role.evaluate(&pattern.folded, "*"));
            }
            if !resource.contains(['*', '?']) {
                return Ok(role.evaluate(&pattern.folded, resource));
            }
        } else {
            // The policies may write out actions that the catalogue lacks.
            let considered = actions::possibly_allowed(&asked, &[&role], &self.budget)?;
            let is_unlisted = |it: &Action| it.formats.is_none() && !it.is_stand_in;
            actions.extend(
                considered.into_iter().filter(|it| is_unlisted(it) && asked.statements[0].covers_action(it.folded)),
            );
        }
        // The catalogue may lag. If by it none of the actions can act on such a resource, the policies alone decide.
        if first(Inquiry { solver: self, role: &role, asked: &asked, actions: &actions }.solve(&[&asked], &[])?)
            .is_none()
        {
            actions.iter_mut().for_each(|action| action.formats = None);
        }
        let inquiry = Inquiry { solver: self, role: &role, asked: &asked, actions: &actions };
        let identity = Rules::given(&permissions.without_boundary(), &question.context);
        let Witnessed { decision, action, resource } = match (quantifier, &question.resource) {
            (Quantifier::Any, _) => inquiry.any(&identity)?,
            (Quantifier::All, Some(_)) => inquiry.all(&identity)?,
            (Quantifier::All, None) => inquiry.each_action_somewhere(&identity)?,
        };
        let example = format!("for example, {} on {resource}", action.name);
        let because = [example].into_iter().chain(role.evaluate(action.folded, &resource).because).collect();
        Ok(Answer { decision, because })
    }
}

impl<'a> Inquiry<'a> {
    fn any(&self, identity: &Rules) -> Checked<Witnessed<'a>> {
        match self.first(&[self.asked, self.role], &[])? {
            Some((found, true)) => Ok(Witnessed { decision: Decision::Allowed, ..found }),
            Some((found, false)) => Ok(found),
            None => self.sample(Decision::Denied, identity),
        }
    }

    fn all(&self, identity: &Rules) -> Checked<Witnessed<'a>> {
        match self.first(&[self.asked], &[self.role])? {
            Some((found, true)) => Ok(Witnessed { decision: Decision::Denied, ..found }),
            Some((found, false)) => Ok(found),
            None => self.sample(Decision::Allowed, identity),
        }
    }

    fn each_action_somewhere(&self, identity: &Rules) -> Checked<Witnessed<'a>> {
        let rules = [self.role];
        let slices = self.solve(&rules, &[])?;
        let among = |is_meant: fn(&&Slice) -> bool| -> HashSet<_> {
            slices.iter().filter(is_meant).flat_map(|slice| &slice.actions).map(|(action, _)| action.folded).collect()
        };
        let (possible, certain) = (among(|_| true), among(|slice| slice.condition.is_none()));
        let lacking = |allowed: &HashSet<_>| self.actions.iter().position(|it| !allowed.contains(it.folded));
        let worst = lacking(&possible).or(lacking(&certain)).unwrap_or(0);
        Inquiry { actions: &self.actions[worst..=worst], ..*self }.any(identity)
    }

    /// A request of those asked about. One that the role's own policies allow shows best what the boundary does.
    fn sample(&self, decision: Decision, identity: &Rules) -> Checked<Witnessed<'a>> {
        let preferred = if decision == Decision::Allowed { self.role } else { identity };
        let found = match self.first(&[self.asked, preferred], &[])? {
            None => self.first(&[self.asked], &[])?,
            found => found,
        };
        Ok(Witnessed { decision, ..found.expect("a pattern matches something").0 })
    }

    /// A request that the query finds, and whether it does so whatever the context.
    fn first(&self, allowed_by: &[&Rules], denied_by: &[&Rules]) -> Checked<Option<(Witnessed<'a>, bool)>> {
        Ok(first(self.solve(allowed_by, denied_by)?).map(|(folded, resource, is_certain)| {
            let action = *self.actions.iter().find(|action| action.folded == folded).expect("it was asked about");
            (Witnessed { decision: Decision::Depends, action, resource }, is_certain)
        }))
    }

    fn solve<'q>(&'q self, allowed_by: &'q [&Rules], denied_by: &'q [&Rules]) -> Checked<Vec<Slice<'q>>> {
        self.solver.solve(&Query { actions: self.actions, allowed_by, denied_by, spares_installation: true })
    }
}

/// An action and a resource, from a slice without a condition if there is one, and whether there is.
fn first(slices: Vec<Slice<'_>>) -> Option<(&str, String, bool)> {
    let slice = slices.into_iter().filter(|it| !it.actions.is_empty()).min_by_key(|it| it.condition.is_some())?;
    let (action, resource) = slice.actions.into_iter().next()?;
    Some((action.folded, resource, slice.condition.is_none()))
}
