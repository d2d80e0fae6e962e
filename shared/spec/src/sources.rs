//! The text of a spec and of the files that it has included so far.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use crate::place::{Place, Span, places_of};

pub(crate) struct Sources<'a> {
    spec: &'a str,
    /// Each file's name, as the spec has it, and its text.
    included: RefCell<Vec<(String, Rc<str>)>>,
}

impl<'a> Sources<'a> {
    pub fn new(spec: &'a str) -> Self {
        Self { spec, included: RefCell::default() }
    }

    pub fn bytes(&self) -> usize {
        self.spec.len() + self.included.borrow().iter().map(|(_, text)| text.len()).sum::<usize>()
    }

    /// The number by which spans refer to an included file, and its text.
    pub fn find(&self, name: &str) -> Option<(usize, Rc<str>)> {
        let included = self.included.borrow();
        included.iter().position(|(known, _)| known == name).map(|index| (index + 1, included[index].1.clone()))
    }

    pub fn add(&self, name: &str, text: String) {
        self.included.borrow_mut().push((name.into(), text.into()));
    }

    /// The included file that the span is in.
    pub fn file_of(&self, span: Option<Span>) -> Option<String> {
        Some(self.included.borrow()[span?.file.checked_sub(1)?].0.clone())
    }

    pub fn places_of(&self, spans: impl Iterator<Item = Span>) -> BTreeMap<Span, Place> {
        let mut by_file: BTreeMap<usize, Vec<Span>> = BTreeMap::new();
        spans.for_each(|span| by_file.entry(span.file).or_default().push(span));
        let included = self.included.borrow();
        let text = |file: usize| file.checked_sub(1).map_or(self.spec, |index| &included[index].1);
        by_file.into_iter().flat_map(|(file, spans)| places_of(spans.into_iter(), text(file))).collect()
    }
}
