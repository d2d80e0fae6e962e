//! Variables that are lists. Where a list is read, `{var: NAME}` stands for the items of such a variable.

use super::field::Field;
use crate::{
    limits::MAX_VARIABLE_DEPTH,
    problem::quoted,
    tree::{Kind, Node},
};

impl Field<'_> {
    /// A list's items. One value stands for a list of one, and nothing for an empty list.
    pub fn items(&self) -> Vec<Self> {
        let mut items = Vec::new();
        for item in self.items_as_written() {
            item.splice_into(&mut items, &mut Vec::new());
        }
        items
    }

    /// The items that the variable has, if this is `{var: NAME}` and that is a list.
    pub fn list_variable(&self) -> Option<(String, Node)> {
        let name = self.call("var")?.node.scalar()?.to_owned();
        let (mut node, vars) = (self.reader.vars.definition(&name)?, &self.reader.vars);
        let mut chain = vec![name.clone()];
        // One variable may be another name for a list.
        while let (Some(next), true) = (node.variable_name(), chain.len() < MAX_VARIABLE_DEPTH) {
            chain.push(next.to_owned());
            node = vars.definition(next)?;
        }
        let Kind::List(_) = node.kind else { return None };
        vars.used.borrow_mut().extend(chain);
        Some((name, node))
    }

    /// `within` names the variables whose items are being added.
    fn splice_into(self, items: &mut Vec<Self>, within: &mut Vec<String>) {
        let Some((name, list)) = self.list_variable() else { return items.push(self) };
        let reader = self.reader;
        if reader.budget.is_spent() {
            return;
        }
        if within.contains(&name) || within.len() >= MAX_VARIABLE_DEPTH {
            let message = format!(
                "the list {} holds itself, or lists past the limit of {MAX_VARIABLE_DEPTH} levels",
                quoted(&name)
            );
            return self.report(message, "break the cycle");
        }
        // A list is read several times, and counts once.
        if reader.vars.spliced_at.borrow_mut().insert((self.path.to_string(), within.len()))
            && let Err(fatal) = reader.budget.spend_again(&list, self.path.depth(), None)
        {
            return self.report(fatal.message, fatal.hint);
        }
        reader.substitutions.borrow_mut().record_variable(&self.node);
        within.push(name);
        for mut item in self.replaced_by(list).items_as_written() {
            // A value that was given from outside has no place of its own.
            item.node.span = item.node.span.or(self.span());
            item.splice_into(items, within);
        }
        within.pop();
    }
}
