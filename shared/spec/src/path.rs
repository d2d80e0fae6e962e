//! Where a value is in a spec, such as `roles.app.policies[2]`.

use std::{fmt, rc::Rc};

use crate::shorten::shortened;

/// The values of a list or a map share their parent's path, so that a long path costs no more than a short one.
#[derive(Clone, Default)]
pub(crate) struct Path(Option<Rc<(Path, Part)>>);

enum Part {
    Key(Rc<str>),
    Index(usize),
}

impl Path {
    pub fn key(&self, key: impl Into<Rc<str>>) -> Self {
        Self(Some(Rc::new((self.clone(), Part::Key(key.into())))))
    }

    pub fn index(&self, index: usize) -> Self {
        Self(Some(Rc::new((self.clone(), Part::Index(index)))))
    }

    pub fn depth(&self) -> usize {
        self.0.as_deref().map_or(0, |(parent, _)| parent.depth() + 1)
    }

    /// Whether it leads to an entry of a map that stands under `key`.
    pub fn is_entry_of(&self, key: &str) -> bool {
        let parent = self.0.as_deref().and_then(|(parent, _)| parent.0.as_deref());
        matches!(parent, Some((_, Part::Key(own))) if **own == *key)
    }

    pub fn is_root(&self) -> bool {
        self.0.is_none()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_deref() {
            None => Ok(()),
            Some((parent, Part::Index(index))) => write!(f, "{parent}[{index}]"),
            Some((parent, Part::Key(key))) if parent.is_root() => f.write_str(&shortened(key, 64)),
            Some((parent, Part::Key(key))) => write!(f, "{parent}.{}", shortened(key, 64)),
        }
    }
}
