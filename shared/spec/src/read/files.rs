//! `{file: PATH}`: a policy, user data or a payload that is kept in a file of its own.

use std::rc::Rc;

use super::field::Field;
use crate::{
    limits::MAX_SPEC_BYTES,
    problem::quoted,
    text::decode,
    tree::{Kind, Node, yaml},
};

impl Field<'_> {
    pub fn is_include(&self) -> bool {
        self.call("file").is_some()
    }

    /// The YAML or JSON of the file that this includes, as though it were written here. Anything else stays as it is.
    pub fn with_file_parsed(&self) -> Option<Self> {
        if !self.is_include() {
            return Some(self.clone());
        }
        let (name, number, text) = self.included_file()?;
        let reader = self.reader;
        let node = yaml::from_text(&text, number, reader.budget, reader.problems);
        let node = node.inspect_err(|fatal| fatal.report(reader.problems)).ok()?;
        if node.is_null() {
            return self.refuse(format!("the file {} is empty", quoted(&name)), "");
        }
        reader.substitutions.borrow_mut().record_file(&self.node, node.clone());
        Some(self.replaced_by(node))
    }

    /// As [`Self::text`], or the text of the file that this includes.
    pub fn text_or_file(&self) -> Option<String> {
        if !self.is_include() {
            return self.text();
        }
        let (.., text) = self.included_file()?;
        if let Err(fatal) = self.reader.budget.spend(0, text.len(), None) {
            return self.refuse(fatal.message, fatal.hint);
        }
        let node = Node { kind: Kind::Quoted(text.clone()), span: None };
        self.reader.substitutions.borrow_mut().record_file(&self.node, node);
        Some(text.to_string())
    }

    /// The file's name, the number by which spans refer to it, and its text.
    fn included_file(&self) -> Option<(String, usize, Rc<str>)> {
        let (reader, field) = (self.reader, self.call("file")?);
        if field.node.span.is_some_and(|span| span.file != 0) {
            return field.refuse("an included file cannot include another", "name each file in the spec itself");
        }
        let name = field.word()?;
        let Some(read_file) = reader.read_file else {
            let hint = "`settle render FILE` prints the spec with its files written in; send that";
            return field
                .refuse(format!("the file {} is on the caller's disk, and cannot be read here", quoted(&name)), hint);
        };
        if reader.budget.is_spent() {
            return None;
        }
        if reader.sources.find(&name).is_none() {
            let bytes = match read_file(&name) {
                Ok(bytes) => bytes,
                Err(why) => {
                    return field
                        .refuse(format!("cannot read {}: {why}", quoted(&name)), "a path is relative to the spec");
                }
            };
            if reader.sources.bytes() + bytes.len() > MAX_SPEC_BYTES {
                let message = format!(
                    "with {}, the spec and its files pass the limit of {MAX_SPEC_BYTES} bytes (2 MiB)",
                    quoted(&name)
                );
                return field.refuse(message, "split it into several deployments");
            }
            match decode(&bytes) {
                Ok(text) => reader.sources.add(&name, text),
                Err(problem) => {
                    let line = problem.place.map_or(1, |place| place.line);
                    return field.refuse(
                        format!("line {line} of {} is not UTF-8 or UTF-16 text", quoted(&name)),
                        "save the file as UTF-8",
                    );
                }
            }
        }
        let (number, text) = reader.sources.find(&name)?;
        Some((name, number, text))
    }
}
