//! Short pages. IAM may return fewer items than asked for; the emulator returns all at once.

use roxmltree::Node;

use super::entity::Entity;
use crate::{exchange::Exchange, reply::Reply, xml};

/// IAM's default, kept for the lists of a whole account.
const ACCOUNT_PAGE_SIZE: usize = 100;

pub fn requested_page(exchange: &Exchange, list: Reply) -> Reply {
    let request = &exchange.request;
    let asked = request.text("MaxItems").parse().unwrap_or(usize::MAX);
    let is_about_one_entity = Entity::target_of(request).is_some();
    let allowed = if is_about_one_entity { exchange.faults.page_size } else { ACCOUNT_PAGE_SIZE };
    let body = page(&list.text(), request.text("Marker"), asked.min(allowed).max(1));
    let page = list.with_body(body);
    if is_about_one_entity && allowed < asked && page.field("Marker").is_some() {
        exchange.note_fault("pageSize");
    }
    page
}

/// The marker is the last item's sort key and not a position, so an item that stays is never skipped.
fn page(list: &str, marker: &str, size: usize) -> String {
    xml::edit(list, |root| {
        let Some(flag) = xml::named(root, "IsTruncated").next() else { return Vec::new() };
        let lists = flag.parent().into_iter().flat_map(|result| result.children());
        let mut members: Vec<_> = lists.flat_map(|list| list.children()).filter(Node::is_element).collect();
        members.sort_by_cached_key(|member| sort_key(*member));
        let start = members.partition_point(|member| sort_key(*member).as_str() <= marker);
        let end = members.len().min(start + size);
        let off_page = members[..start].iter().chain(&members[end..]);
        let mut edits: Vec<_> = off_page.map(|member| xml::replace(*member, "")).collect();
        if end < members.len() {
            let marker = xml::escape(&sort_key(members[end - 1]));
            edits.push(xml::replace(flag, format!("<IsTruncated>true</IsTruncated><Marker>{marker}</Marker>")));
        }
        edits
    })
}

/// The first two fields: a name, then an id or ARN that tells equal names apart.
fn sort_key(member: Node<'_, '_>) -> String {
    let texts = member.descendants().filter(Node::is_text).filter_map(|node| node.text());
    texts.take(2).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(names: &[&str]) -> String {
        let members: String = names.iter().map(|name| format!("<member>{name}</member>")).collect();
        format!("<Reply><Result><Names>{members}</Names><IsTruncated>false</IsTruncated></Result></Reply>")
    }

    #[test]
    fn deleting_the_first_page_skips_nothing_on_the_second() {
        let first = page(&list(&["c", "a", "b"]), "", 2);
        assert_eq!(xml::texts(&first, "member"), ["a", "b"]);
        assert_eq!(xml::texts(&first, "IsTruncated"), ["true"]);
        let second = page(&list(&["c"]), &xml::texts(&first, "Marker")[0], 2);
        assert_eq!(second, list(&["c"]));
    }
}
