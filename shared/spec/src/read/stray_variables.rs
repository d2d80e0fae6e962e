//! Finds `${stage}` where `{var: stage}` was meant. AWS would get it as it stands.

use super::{BUILT_IN, field::Field};
use crate::{
    finding::{Finding, FindingCode},
    limits::MAX_PROBLEMS,
    shorten::shortened,
};

impl Field<'_> {
    /// As [`Self::text`], for text that may hold `${...}` without being refused.
    pub fn free_text(&self) -> Option<String> {
        let text = self.text()?;
        self.note_stray_variable(&text);
        Some(text)
    }

    /// Makes a finding if `text`, which this field holds, names one of the spec's variables inside `${...}`.
    pub fn note_stray_variable(&self, text: &str) {
        let reader = self.reader;
        let is_variable = |name: &str| {
            BUILT_IN.contains(&name) || reader.vars.declared.contains_key(name) || reader.vars.given.contains_key(name)
        };
        let mut names = text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        let Some(name) = names.find(|name| is_variable(name.trim())) else { return };
        let path = self.path.to_string();
        let address = path.split(['.', '[']).take(2).collect::<Vec<_>>().join(".");
        let found = &mut reader.notes.borrow_mut().stray_variables;
        let (Ok(resource), true) = (address.parse(), found.len() < MAX_PROBLEMS) else { return };

        let written = format!("${{{name}}}");
        let (before, after) = text.split_once(&written).unwrap_or_default();
        let quoted = |part: &str| (!part.is_empty()).then(|| format!("{:?}", shortened(part, 80)));
        let parts: Vec<_> =
            [quoted(before), Some(format!("{{var: {}}}", name.trim())), quoted(after)].into_iter().flatten().collect();
        let finding = Finding {
            resource,
            code: FindingCode::StrayVariable,
            path,
            message: format!("{} is not filled in from `vars`; AWS gets it as it stands", shortened(&written, 80)),
            hint: format!("write {{join: [{}]}}", parts.join(", ")),
            place: None,
            file: None,
        };
        found.push((finding, self.span()));
    }
}
