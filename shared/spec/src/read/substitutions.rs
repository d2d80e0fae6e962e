//! What the reader took for `{var}` and `{file}`. A map of that shape may also be a tag or an inline policy.

use std::collections::{BTreeMap, BTreeSet};

use crate::tree::Node;

#[derive(Default)]
pub(crate) struct Substitutions {
    variables: BTreeSet<usize>,
    files: BTreeMap<usize, Node>,
    /// An address identifies a node only for as long as that node lives.
    kept_alive: Vec<Node>,
}

impl Substitutions {
    pub fn record_variable(&mut self, call: &Node) {
        if self.variables.insert(identity(call)) {
            self.kept_alive.push(call.clone());
        }
    }

    pub fn record_file(&mut self, call: &Node, content: Node) {
        self.kept_alive.push(call.clone());
        self.kept_alive.extend(self.files.insert(identity(call), content));
    }

    pub fn is_variable(&self, map: &Node) -> bool {
        self.variables.contains(&identity(map))
    }

    pub fn file_content(&self, map: &Node) -> Option<&Node> {
        self.files.get(&identity(map))
    }
}

fn identity(map: &Node) -> usize {
    map.entries().as_ptr().addr()
}
