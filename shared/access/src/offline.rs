//! Reviews a spec without an account: under the default boundary, and without the policies that it names by ARN.

use std::collections::BTreeMap;

use settle_spec::{Account, Address, Arn, Entity, Finding, Naming, PolicyDocument, Problem, Section, Spec, texts};

use crate::{
    boundary::{default_boundary, opened},
    evaluate::{Answer, Decision},
    question::{Quantifier, Question},
    review::Review,
    solver::Solver,
};

const STACK: &str = "settle";
const BOUNDARY: &str = "the default boundary";

pub struct Offline<'a> {
    spec: &'a Spec,
    solver: Solver,
    account: Account,
    boundary: PolicyDocument,
}

/// What came of a spec's assertions.
#[derive(Default)]
pub struct Assertions {
    /// No installation would accept these.
    pub failed: Vec<Problem>,
    /// Only a plan can decide these.
    pub open: Vec<Problem>,
}

impl<'a> Offline<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        let Account { id, region, .. } = Account::placeholder();
        let (id, region) = (spec.account.clone().unwrap_or(id), spec.region.clone().unwrap_or(region));
        let account = Account { id, region, partition: partition_of(spec) };
        // A spec may write out its account and region, so the boundary takes any for its own.
        let anywhere = Account { id: "?".repeat(12), region: "*".into(), ..account.clone() };
        Self { spec, solver: Solver::new(&account.partition), boundary: default_boundary(&anywhere, STACK), account }
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.under(&self.boundary).findings()
    }

    /// `role` must be a key of the spec.
    pub fn ask(&self, role: &str, question: &Question, quantifier: Quantifier) -> Answer {
        ask(&self.under(&self.boundary), role, question, quantifier)
    }

    pub fn assertions(&self) -> Assertions {
        let (mut assertions, opened) = (Assertions::default(), opened(&self.boundary));
        let (review, if_opened) = (self.under(&self.boundary), self.under(&opened));
        for claim in self.spec.roles.keys().flat_map(|key| review.claims_of(key)) {
            let answer_in = |review| ask(review, claim.role, &claim.question, claim.quantifier);
            let answer = answer_in(&review);
            let Some(problem) = review.problem_with(&claim, &answer) else { continue };
            if answer.decision == Decision::Depends || answer_in(&if_opened).decision != answer.decision {
                assertions.open.push(problem);
            } else {
                assertions.failed.push(problem);
            }
        }
        assertions
    }

    fn under<'r>(&'r self, boundary: &'r PolicyDocument) -> Review<'r> {
        Review {
            spec: self.spec,
            solver: &self.solver,
            account: &self.account,
            is_real: false,
            arns: self.spec.entities().map(|(at, entity)| (at.clone(), self.likely_arn(&at, entity))).collect(),
            default_boundary: BOUNDARY,
            documents: BTreeMap::from([(BOUNDARY.into(), boundary)]),
            attached_by_others: BTreeMap::new(),
        }
    }

    fn likely_arn(&self, at: &Address, entity: &Entity) -> String {
        let Account { id, region, partition } = &self.account;
        let kind = match at.section {
            Section::Policies => "policy",
            Section::InstanceProfiles => "instance-profile",
            _ => "role",
        };
        let root = if entity.adopt { String::new() } else { format!("/settle/{STACK}/{region}") };
        let suffix = "0".repeat(Naming::SUFFIX_LENGTH);
        let name = match &entity.naming {
            Naming::Fixed(name) => name.clone(),
            Naming::Prefix(prefix) => format!("{prefix}{suffix}"),
            Naming::Generated => format!("{}-{}-{suffix}", self.spec.name, at.key),
        };
        format!("arn:{partition}:iam::{id}:{kind}{root}{}{name}", entity.path.as_deref().unwrap_or("/"))
    }
}

/// Where the spec has placeholders, the answer holds only if it is the same for a resource at home.
fn ask(review: &Review<'_>, role: &str, question: &Question, quantifier: Quantifier) -> Answer {
    let permissions = review.permissions(role);
    let answer = review.solver.ask(&permissions, question, quantifier);
    let arn = question.resource.as_deref().and_then(Arn::parse).filter(|_| review.spec.source.has_placeholders);
    let Some(Arn { partition, service, region, account, resource }) = arn else { return answer };
    let at_home = |given: &str, home: &str| {
        if given.is_empty() || given.contains(['*', '?']) { given.to_owned() } else { home.to_owned() }
    };
    let (region, account) = (at_home(region, &review.account.region), at_home(account, &review.account.id));
    let resource = Some(format!("arn:{partition}:{service}:{region}:{account}:{resource}"));
    if review.solver.ask(&permissions, &Question { resource, ..question.clone() }, quantifier).decision
        == answer.decision
    {
        return answer;
    }
    let because = "it depends on whether the resource is in the installation's account and region";
    Answer { decision: Decision::Depends, because: vec![because.into()] }
}

/// Offline, `{var: partition}` is `aws`. A spec for another partition may write that one out.
fn partition_of(spec: &Spec) -> String {
    let inline = spec.roles.values().flat_map(|role| role.inline_policies.values());
    let documents = spec.policies.values().map(|policy| &policy.document).chain(inline);
    let statements = documents.filter_map(|document| document.0["Statement"].as_array()).flatten();
    let written = |arn: String| Some(Arn::parse(&arn)?.partition.to_owned()).filter(|it| !it.contains(['*', '?']));
    statements.flat_map(|statement| texts(&statement["Resource"])).find_map(written).unwrap_or("aws".into())
}
