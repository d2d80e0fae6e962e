//! Finds the requests that some rules allow and others deny.
//!
//! For each group of actions it tries each way in which the rules can allow a request, with each way in which the
//! others can deny it. Such a case says which scopes must apply and which must not, and `search` tells whether any
//! resource is left. A condition's tests count as independent of one another. That can report a request which cannot
//! occur, and cannot hide one which can.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use crate::{
    actions,
    budget::{Budget, Checked},
    catalogue::Action,
    pattern::Pattern,
    rules::{Rules, Scope, Statement},
    search::{Region, covers},
};

/// Answers the questions about one spec, within one budget.
pub struct Solver {
    partition: String,
    pub(crate) budget: Budget,
    formats: RefCell<HashMap<&'static str, Rc<Pattern>>>,
}

pub(crate) struct Query<'a> {
    pub actions: &'a [Action<'a>],
    pub allowed_by: &'a [&'a Rules],
    pub denied_by: &'a [&'a Rules],
    /// Whether to leave out the installation's own resources, where an Allow only has them inside a wider pattern.
    pub spares_installation: bool,
}

/// Requests that a query has found.
pub(crate) struct Slice<'a> {
    /// Each with one such resource.
    pub actions: Vec<(Action<'a>, String)>,
    /// The patterns say the same of these, but by the catalogue they cannot act on such a resource.
    pub inapplicable: Vec<Action<'a>>,
    /// It matches all of the resources, and may match more.
    pub resource: &'a Pattern,
    pub except: Vec<&'a Pattern>,
    /// `None` if for one resource at least it holds whatever the request's context.
    pub condition: Option<String>,
}

/// A scope, with the statement that has it.
type Clause<'a> = (&'a Statement, &'a Scope);

#[derive(Clone, Default)]
struct Case<'a> {
    apply: Vec<Clause<'a>>,
    do_not_apply: Vec<Clause<'a>>,
    /// A denial among `apply` that counts only where it takes all of an Allow's pattern.
    guard: Option<&'a Pattern>,
}

/// The clauses of one role that cover a group of actions.
#[derive(Default)]
struct Side<'a> {
    allows: Vec<Clause<'a>>,
    boundary_allows: Option<Vec<Clause<'a>>>,
    denies: Vec<Clause<'a>>,
}

impl Solver {
    /// `partition` is that of the account, such as `aws`.
    pub fn new(partition: &str) -> Self {
        Self { partition: partition.into(), budget: Budget::new(), formats: RefCell::default() }
    }

    pub(crate) fn solve<'a>(&self, query: &Query<'a>) -> Checked<Vec<Slice<'a>>> {
        let all_rules = || query.allowed_by.iter().chain(query.denied_by);
        let owners: Vec<_> =
            all_rules().enumerate().flat_map(|(index, it)| it.statements.iter().map(move |_| index)).collect();
        let statements: Vec<_> = all_rules().flat_map(|rules| &rules.statements).collect();
        let mut slices = Vec::new();
        for (covering, actions) in actions::grouped(query.actions, &statements, &self.budget)? {
            let mut sides: Vec<_> = all_rules().map(|rules| Side::new(rules)).collect();
            for index in covering {
                self.budget.spend(statements[index].scopes.len())?;
                sides[owners[index]].add(statements[index]);
            }
            let (allowing, denying) = sides.split_at(query.allowed_by.len());
            if allowing.iter().any(|side| side.allows.is_empty()) {
                continue;
            }
            let mut choices: Vec<_> = allowing.iter().flat_map(Side::ways_to_allow).collect();
            for side in denying {
                choices.push(self.ways_to_deny(side, allowing, query.spares_installation)?);
            }
            choices.sort_by_key(Vec::len);
            self.try_each(&choices, &mut Case::default(), &mut |case| self.add_slices(case, &actions, &mut slices))?;
        }
        Ok(slices)
    }

    fn ways_to_deny<'a>(
        &self,
        side: &Side<'a>,
        allowing: &[Side<'a>],
        spares_installation: bool,
    ) -> Checked<Vec<Case<'a>>> {
        let is_total = |(_, it): &Clause| it.pattern.is_everything() && it.except.is_empty() && it.unknowns.is_empty();
        let without_allow =
            [&side.allows].into_iter().chain(&side.boundary_allows).filter(|it| !it.iter().any(is_total));
        let mut ways: Vec<_> = without_allow.map(|it| Case { do_not_apply: it.clone(), ..Case::default() }).collect();
        for &(statement, scope) in &side.denies {
            let in_allowing = || allowing.iter().flat_map(|side| &side.denies);
            self.budget.spend(allowing.iter().map(|side| side.denies.len() + side.allows.len()).sum())?;
            if in_allowing().any(|(_, other)| *other == scope) {
                continue;
            }
            let guard = (spares_installation && statement.guards_installation).then_some(&scope.pattern);
            let may_cover = |(_, allowed): &Clause| allowed.pattern.prefix.starts_with(&scope.pattern.prefix);
            if guard.is_none()
                || (scope.unknowns.is_empty() && allowing.iter().flat_map(|it| &it.allows).any(may_cover))
            {
                ways.push(Case { apply: vec![(statement, scope)], do_not_apply: Vec::new(), guard });
            }
        }
        Ok(ways)
    }

    /// Visits `case` together with each way of taking one from each of `choices`.
    fn try_each<'a>(
        &self,
        choices: &[Vec<Case<'a>>],
        case: &mut Case<'a>,
        visit: &mut impl FnMut(&Case<'a>) -> Checked<()>,
    ) -> Checked<()> {
        let Some((ways, rest)) = choices.split_first() else { return visit(case) };
        let (applying, not_applying, guard) = (case.apply.len(), case.do_not_apply.len(), case.guard);
        for way in ways {
            self.budget.spend(1 + case.apply.len())?;
            let may_fit = |(_, new): &Clause| case.apply.iter().all(|(_, old)| old.pattern.may_overlap(&new.pattern));
            if way.apply.iter().all(may_fit) {
                self.budget.spend(way.do_not_apply.len())?;
                case.apply.extend(&way.apply);
                case.do_not_apply.extend(&way.do_not_apply);
                case.guard = guard.or(way.guard);
                self.try_each(rest, case, visit)?;
                case.apply.truncate(applying);
                case.do_not_apply.truncate(not_applying);
            }
        }
        case.guard = guard;
        Ok(())
    }

    fn add_slices<'a>(&self, case: &Case<'a>, actions: &[Action<'a>], slices: &mut Vec<Slice<'a>>) -> Checked<()> {
        if !self.does_guard_count(case)? {
            return Ok(());
        }
        let mut start = Region::of(case.apply.iter().map(|(_, scope)| &scope.pattern));
        start.avoided.extend(case.apply.iter().flat_map(|(_, scope)| &scope.except));
        // The tests that the case needs are true. Any other may be false, which takes its clause out of the way.
        let needed: Vec<_> = case.apply.iter().flat_map(|(_, scope)| &scope.unknowns).collect();
        self.budget.spend(case.do_not_apply.len() * (case.apply.len() + needed.len()))?;
        let (in_the_way, conditional): (Vec<Clause>, Vec<Clause>) = (case.do_not_apply.iter())
            .filter(|(_, scope)| start.may_overlap(&scope.pattern))
            .partition(|(_, scope)| scope.unknowns.iter().all(|unknown| needed.contains(&unknown)));

        for region in self.outside(start, &in_the_way)? {
            let mut slice = self.empty_slice(&region, &in_the_way)?;
            let mut left = actions.to_vec();
            if needed.is_empty() {
                let parts = self.outside(region.clone(), &conditional)?;
                (slice.actions, left) = self.split_by_fit(&parts, &left)?;
            }
            let mut conditional_actions = Vec::new();
            if !needed.is_empty() || !conditional.is_empty() {
                (conditional_actions, left) = self.split_by_fit(std::slice::from_ref(&region), &left)?;
            }
            if !conditional_actions.is_empty() {
                let (resource, except) = (slice.resource, slice.except.clone());
                let condition = Some(describe_condition(&case.apply, &conditional));
                slices.push(Slice {
                    actions: conditional_actions,
                    inapplicable: Vec::new(),
                    resource,
                    except,
                    condition,
                });
            }
            slices.push(Slice { inapplicable: left, ..slice });
        }
        Ok(())
    }

    fn does_guard_count(&self, case: &Case<'_>) -> Checked<bool> {
        let Some(guard) = case.guard else { return Ok(true) };
        for (_, scope) in case.apply.iter().filter(|(statement, _)| statement.is_identity_allow()) {
            if covers(guard, &scope.pattern, &self.budget)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The parts of a region that none of the clauses has. None of them is empty.
    fn outside<'a>(&self, mut region: Region<'a>, clauses: &[Clause<'a>]) -> Checked<Vec<Region<'a>>> {
        let scopes = || clauses.iter().map(|(_, scope)| *scope);
        region.avoided.extend(scopes().filter(|scope| scope.except.is_empty()).map(|scope| &scope.pattern));
        let mut parts = if region.is_empty(&self.budget)? { Vec::new() } else { vec![region] };
        // To be outside a `NotResource` is to be inside one of its items.
        for scope in scopes().filter(|scope| !scope.except.is_empty()) {
            for part in std::mem::take(&mut parts) {
                for narrower in scope.except.iter().map(|item| part.within(item)) {
                    if !narrower.is_empty(&self.budget)? {
                        parts.push(narrower);
                    }
                }
            }
        }
        Ok(parts)
    }

    /// Names a region for people: its narrowest pattern, without those that plainly cut into it.
    fn empty_slice<'a>(&self, region: &Region<'a>, in_the_way: &[Clause<'a>]) -> Checked<Slice<'a>> {
        let written_out = |pattern: &&&Pattern| pattern.tokens.iter().filter(|token| !token.is_many()).count();
        let resource = *region.wanted.iter().rev().max_by_key(written_out).expect("each case has an Allow");
        let is_guard = |it: &Pattern| {
            in_the_way.iter().any(|(by, scope)| by.guards_installation && std::ptr::eq(&scope.pattern, it))
        };
        let mut except = Vec::new();
        for &pattern in region.avoided.iter().filter(|pattern| resource.may_overlap(pattern)) {
            self.budget.spend(in_the_way.len() + resource.tokens.len() + pattern.tokens.len())?;
            if !is_guard(pattern)
                && !Region::of([&resource.field_by_field(), &pattern.field_by_field()]).is_empty(&self.budget)?
            {
                except.push(pattern);
            }
        }
        Ok(Slice { actions: Vec::new(), inapplicable: Vec::new(), resource, except, condition: None })
    }

    /// The actions that can act on a resource in one of the regions, each with an example, and then the others.
    #[expect(clippy::type_complexity, reason = "the two halves of a list")]
    fn split_by_fit<'a>(
        &self,
        regions: &[Region<'_>],
        actions: &[Action<'a>],
    ) -> Checked<(Vec<(Action<'a>, String)>, Vec<Action<'a>>)> {
        let (mut fitting, mut others) = (Vec::new(), Vec::new());
        let mut examples = HashMap::new();
        for action in actions {
            self.budget.spend(4 + action.formats.map_or(0, <[_]>::len))?;
            let example = match examples.get(&action.formats) {
                Some(known) => Option::clone(known),
                None => self.example_for(action, regions)?,
            };
            examples.insert(action.formats, example.clone());
            match example {
                Some(example) => fitting.push((*action, example)),
                None => others.push(*action),
            }
        }
        Ok((fitting, others))
    }

    /// A resource in one of the regions that the action can act on.
    pub(crate) fn example_for(&self, action: &Action<'_>, regions: &[Region<'_>]) -> Checked<Option<String>> {
        let formats = match action.formats {
            None => vec![Rc::new(Pattern::glob("*"))],
            // The request's resource is then `*` itself.
            Some([]) => vec![Rc::new(Pattern::literal("*"))],
            // The shortest format tends to be the plainest, such as a bucket's beside an access point's.
            Some(formats) => {
                let mut formats: Vec<_> = formats.iter().map(|format| self.format(format)).collect();
                formats.sort_by_key(|format| format.tokens.len());
                formats
            }
        };
        for format in &formats {
            for region in regions.iter().filter(|region| region.may_overlap(format)) {
                if let Some(example) = region.within(format).example(&self.budget)? {
                    return Ok(Some(example));
                }
            }
        }
        Ok(None)
    }

    fn format(&self, format: &'static str) -> Rc<Pattern> {
        let mut formats = self.formats.borrow_mut();
        formats.entry(format).or_insert_with(|| Rc::new(Pattern::of_format(format, &self.partition))).clone()
    }
}

impl<'a> Side<'a> {
    fn new(rules: &Rules) -> Self {
        Self { boundary_allows: rules.has_boundary.then(Vec::new), ..Self::default() }
    }

    fn add(&mut self, statement: &'a Statement) {
        let list = match &mut self.boundary_allows {
            _ if statement.is_deny => &mut self.denies,
            Some(allows) if statement.is_in_boundary() => allows,
            _ => &mut self.allows,
        };
        list.extend(statement.scopes.iter().map(|scope| (statement, scope)));
    }

    /// A request is allowed by one case from each of these lists together.
    fn ways_to_allow(&self) -> Vec<Vec<Case<'a>>> {
        let one_of = |it: &Vec<Clause<'a>>| it.iter().map(|it| Case { apply: vec![*it], ..Case::default() }).collect();
        let no_denial = vec![Case { do_not_apply: self.denies.clone(), ..Case::default() }];
        [&self.allows].into_iter().chain(&self.boundary_allows).map(one_of).chain([no_denial]).collect()
    }
}

fn describe_condition(when: &[Clause<'_>], unless: &[Clause<'_>]) -> String {
    let all_of = |clauses: &[Clause]| {
        let tests: BTreeSet<_> = clauses.iter().flat_map(|(_, it)| &it.unknowns).map(|it| it.text.as_str()).collect();
        Vec::from_iter(tests).join(" and ")
    };
    let when = Some(all_of(when)).filter(|tests| !tests.is_empty()).map(|tests| format!("when {tests}"));
    let unless: BTreeSet<_> = unless.chunks(1).map(|clause| format!("unless {}", all_of(clause))).collect();
    settle_spec::shortened(&Vec::from_iter(when.into_iter().chain(unless)).join("; "), 600)
}
