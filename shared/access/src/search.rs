//! Finds a text that matches each of some patterns and none of others.
//!
//! It walks the patterns together, one character at a time. Where no wanted pattern asks for a particular character,
//! it takes one that no avoided pattern has, since none can be a better choice. So the walk has few branches.

use std::collections::HashSet;

use crate::{
    budget::{Budget, Checked},
    pattern::{Pattern, STAR, Token},
};

/// What one state of the walk costs besides its patterns.
const STEPS_PER_STATE: usize = 40;

/// The texts that match all of `wanted` and none of `avoided`.
#[derive(Clone, Default)]
pub struct Region<'a> {
    pub wanted: Vec<&'a Pattern>,
    pub avoided: Vec<&'a Pattern>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    /// One position in each wanted pattern.
    wanted: Vec<usize>,
    /// Each avoided pattern that can still match, with every position that it may be at.
    avoided: Vec<(usize, Vec<usize>)>,
}

impl<'a> Region<'a> {
    pub fn of(wanted: impl IntoIterator<Item = &'a Pattern>) -> Self {
        Self { wanted: wanted.into_iter().collect(), avoided: Vec::new() }
    }

    pub fn within(&self, pattern: &'a Pattern) -> Self {
        Self { wanted: [&self.wanted[..], &[pattern]].concat(), avoided: self.avoided.clone() }
    }

    pub fn may_overlap(&self, pattern: &Pattern) -> bool {
        self.wanted.iter().all(|wanted| wanted.may_overlap(pattern))
    }

    pub fn is_empty(&self, budget: &Budget) -> Checked<bool> {
        Ok(self.example(budget)?.is_none())
    }

    pub fn example(&self, budget: &Budget) -> Checked<Option<String>> {
        budget.spend(self.wanted.len() * (self.wanted.len() + self.avoided.len()) + 1)?;
        if !self.wanted.iter().all(|pattern| self.may_overlap(pattern)) {
            return Ok(None);
        }
        let mut relevant = Self::default();
        for &pattern in self.wanted.iter().filter(|pattern| !pattern.is_everything()) {
            if relevant.wanted.iter().all(|other| other.tokens != pattern.tokens) {
                relevant.wanted.push(pattern);
            }
        }
        relevant.avoided.extend(self.avoided.iter().filter(|pattern| self.may_overlap(pattern)));
        let is_wanted = |pattern: &Pattern| relevant.wanted.iter().any(|wanted| wanted.tokens == pattern.tokens);
        if relevant.avoided.iter().any(|pattern| pattern.is_everything() || is_wanted(pattern)) {
            return Ok(None);
        }
        match (&relevant.wanted[..], relevant.avoided.is_empty()) {
            ([], true) => Ok(Some("*".into())),
            ([], _) if relevant.avoided.iter().all(|pattern| !pattern.prefix.is_empty()) => {
                Ok(Some(relevant.filler().into()))
            }
            ([only], true) => {
                budget.spend(only.tokens.len())?;
                let needed = only.tokens.iter().filter(|token| !token.is_many());
                Ok(Some(needed.map(|token| token.character().unwrap_or('x')).collect()))
            }
            ([], _) => relevant.within_everything(budget),
            _ => relevant.walk(budget),
        }
    }

    fn within_everything(&self, budget: &Budget) -> Checked<Option<String>> {
        let everything = Pattern::glob("*");
        Region { wanted: vec![&everything], avoided: self.avoided.clone() }.walk(budget)
    }

    /// A character that no avoided pattern has.
    fn filler(&self) -> char {
        let is_unused = |c: &char| self.avoided.iter().all(|pattern| !pattern.tokens.contains(&Token::Exactly(*c)));
        "xzqXZQ".chars().chain('\u{c0}'..=char::MAX).find(is_unused).unwrap_or(char::MAX)
    }

    fn walk(&self, budget: &Budget) -> Checked<Option<String>> {
        let filler = self.filler();
        budget.spend(self.avoided.iter().map(|pattern| pattern.tokens.len()).sum())?;
        let avoided = self.avoided.iter().map(|pattern| pattern.start()).enumerate().collect();
        // Each entry has the length of the text that leads to it, and that text's last character.
        let mut open = vec![(State { wanted: vec![0; self.wanted.len()], avoided }, 0, None)];
        let (mut text, mut seen) = (String::new(), HashSet::new());
        while let Some((state, length, character)) = open.pop() {
            let of_avoided: usize = state.avoided.iter().map(|(_, reached)| 8 + reached.len()).sum();
            budget.spend(STEPS_PER_STATE + 8 * state.wanted.len() + of_avoided)?;
            text.truncate(length);
            text.extend(character);
            let next: Vec<_> =
                self.wanted.iter().zip(&state.wanted).map(|(it, &at)| it.tokens.get(at).copied()).collect();
            let can_branch = next.iter().flatten().any(|token| token.is_many());
            if self.is_lost(&state) || (can_branch && !seen.insert(state.clone())) {
                continue;
            }
            if next.iter().all(Option::is_none) && !self.is_avoided(&state) {
                return Ok(Some(text));
            }
            let character = next.iter().find_map(|token| token.and_then(Token::character)).unwrap_or(filler);
            open.extend(self.advance(&state, character).map(|state| (state, text.len(), Some(character))));
            // These are tried first, which keeps the example short.
            for (index, _) in next.iter().enumerate().filter(|(_, token)| token.is_some_and(Token::is_many)) {
                let mut skipped = state.clone();
                skipped.wanted[index] += 1;
                open.push((skipped, text.len(), None));
            }
        }
        Ok(None)
    }

    fn advance(&self, state: &State, character: char) -> Option<State> {
        let wanted = self.wanted.iter().zip(&state.wanted).map(|(pattern, &at)| pattern.after(at, character));
        let wanted = wanted.collect::<Option<_>>()?;
        let avoided = state.avoided.iter().map(|(index, at)| (*index, self.avoided[*index].advance(at, character)));
        Some(State { wanted, avoided: avoided.filter(|(_, reached)| !reached.is_empty()).collect() })
    }

    fn is_avoided(&self, state: &State) -> bool {
        state.avoided.iter().any(|(index, reached)| reached.last() == Some(&self.avoided[*index].tokens.len()))
    }

    /// Whether an avoided pattern has reached its final star, and so matches whatever follows.
    fn is_lost(&self, state: &State) -> bool {
        state.avoided.iter().any(|(index, reached)| self.avoided[*index].tokens[reached[0]..] == [STAR])
    }
}

/// Whether `wide` matches all that `narrow` does.
pub fn covers(wide: &Pattern, narrow: &Pattern, budget: &Budget) -> Checked<bool> {
    budget.spend(1)?;
    if !narrow.prefix.starts_with(&wide.prefix) {
        return Ok(false);
    }
    Region { wanted: vec![narrow], avoided: vec![wide] }.is_empty(budget)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, seq::IndexedRandom};
    use rand_chacha::ChaCha8Rng;
    use settle_spec::wildcard_match;

    use super::*;

    /// Every text of up to six characters is tried too. `c` is in no pattern.
    #[test]
    fn an_example_is_in_the_region_and_a_region_without_one_is_empty() {
        let mut texts = vec![String::new()];
        for index in 0..364 {
            texts.extend(["a", "b", "c"].map(|last| format!("{}{last}", texts[index])));
        }
        let (mut rng, mut empty) = (ChaCha8Rng::seed_from_u64(1), 0);
        for _ in 0..1500 {
            let mut patterns = |most: usize| -> Vec<Pattern> {
                let count = rng.random_range(0..=most);
                let mut glob = || -> String {
                    (0..rng.random_range(1..5)).map(|_| *['a', 'b', '*', '*', '?'].choose(&mut rng).unwrap()).collect()
                };
                (0..count).map(|_| Pattern::glob(&glob())).collect()
            };
            let (wanted, avoided) = (patterns(3), patterns(3));
            let is_inside = |text: &String| {
                wanted.iter().all(|it| wildcard_match(&it.text, text))
                    && !avoided.iter().any(|it| wildcard_match(&it.text, text))
            };
            let region = Region { wanted: wanted.iter().collect(), avoided: avoided.iter().collect() };
            match region.example(&Budget::new()).unwrap() {
                Some(example) => {
                    assert!(is_inside(&example), "{example:?} for {wanted:?} without {avoided:?}");
                    assert!(wanted.iter().all(|it| it.matches(&example)));
                    assert!(!avoided.iter().any(|it| it.matches(&example)));
                }
                None => {
                    assert_eq!(texts.iter().find(|text| is_inside(text)), None, "{wanted:?} without {avoided:?}");
                    empty += 1;
                }
            }
        }
        assert!((300..1200).contains(&empty), "{empty}");
    }
}
