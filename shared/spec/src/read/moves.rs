//! `movedFrom`: the keys that an entry had before.

use std::collections::{BTreeMap, BTreeSet};

use super::{field::Field, names};
use crate::{
    address::{Address, Section},
    problem::quoted,
};

/// The former keys of each entry that has any.
pub(crate) fn read(root: &Field) -> BTreeMap<Address, Vec<String>> {
    let (mut moves, mut taken) = (BTreeMap::new(), BTreeMap::new());
    for section in Section::ALL {
        let Some(entries) = root.child(section.as_str()).filter(Field::is_map) else { continue };
        for (key, entry) in entries.entries() {
            let (address, mut former) = (section.at(key), BTreeSet::new());
            for field in entry.child("movedFrom").iter().flat_map(Field::items) {
                let Some(old) = former_key(&field, &address) else { continue };
                match taken.insert(section.at(&old), address.clone()).filter(|other| *other != address) {
                    Some(other) => {
                        field.report(format!("{other} is moved from {} too", quoted(&old)), "only one can be")
                    }
                    None => drop(former.insert(old)),
                }
            }
            if !former.is_empty() {
                moves.insert(address, former.into_iter().collect());
            }
        }
    }
    moves
}

fn former_key(field: &Field, address: &Address) -> Option<String> {
    let word = field.word()?;
    let key = match word.parse::<Address>() {
        Ok(old) if old.section == address.section => old.key,
        Ok(old) => {
            return field
                .refuse(format!("{old} is in another section"), "a resource keeps its kind; only its key can change");
        }
        Err(_) => names::KEY.accept(field, &word)?,
    };
    if key == address.key {
        return field.refuse("this is the entry's own key", "give the key that it had before, or remove `movedFrom`");
    }
    if field.reader.declares(address.section, &key) {
        let hint = "a key can be used again only after the move has been applied and its `movedFrom` removed. To swap \
                    two keys, move one to a third key first";
        return field.refuse(format!("{} is still in the spec", address.section.at(key)), hint);
    }
    Some(key)
}
