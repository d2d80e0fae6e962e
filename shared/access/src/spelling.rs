//! What to say of an action that the catalogue lacks.

use settle_spec::shortened;

use crate::catalogue::{self, CATALOGUE_RELEASE, service_of};

/// Calls that are authorized under another name, which no likeness of spelling would find.
const AUTHORIZED_AS: [(&str, &str); 16] = [
    ("dynamodb:transactgetitems", "dynamodb:GetItem"),
    ("lambda:invoke", "lambda:InvokeFunction"),
    ("s3:completemultipartupload", "s3:PutObject"),
    ("s3:copyobject", "s3:PutObject"),
    ("s3:createmultipartupload", "s3:PutObject"),
    ("s3:deleteobjects", "s3:DeleteObject"),
    ("s3:headbucket", "s3:ListBucket"),
    ("s3:headobject", "s3:GetObject"),
    ("s3:listbuckets", "s3:ListAllMyBuckets"),
    ("s3:listobjects", "s3:ListBucket"),
    ("s3:listobjectsv2", "s3:ListBucket"),
    ("s3:listobjectversions", "s3:ListBucketVersions"),
    ("s3:uploadpart", "s3:PutObject"),
    ("sqs:changemessagevisibilitybatch", "sqs:ChangeMessageVisibility"),
    ("sqs:deletemessagebatch", "sqs:DeleteMessage"),
    ("sqs:sendmessagebatch", "sqs:SendMessage"),
];
/// No action has a longer name, and comparing two names takes quadratic time.
const LONGEST: usize = 120;

/// The message and the hint, if the catalogue has no such action.
pub fn complaint(written: &str) -> Option<(String, String)> {
    let folded = written.to_ascii_lowercase();
    if catalogue::matching(&folded).next().is_some() {
        return None;
    }
    let verdict = if written.contains(['*', '?']) { "matches no action" } else { "is not an action" };
    let hint = match meant(&folded) {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!(
            "check its name; if it is newer than the catalogue ({CATALOGUE_RELEASE}), add `ignore: [unknown-action]`"
        ),
    };
    Some((format!("{} {verdict} that AWS documents", shortened(written, LONGEST)), hint))
}

fn meant(folded: &str) -> Option<String> {
    if let Some((_, action)) = AUTHORIZED_AS.iter().find(|(call, _)| *call == folded) {
        return Some((*action).into());
    }
    let (service, name) = folded.split_once(':').filter(|_| folded.len() <= LONGEST)?;
    let services =
        catalogue::first_of_each_service().map(|action| (service_of(action.folded), service_of(action.name)));
    let service = nearest(service, services)?;
    if name == "*" {
        return Some(format!("{service}:*"));
    }
    let actions = catalogue::near(&format!("{service}:*")).iter();
    nearest(name.trim_end_matches('*'), actions.map(|it| (&it.folded[service.len() + 1..], it.name))).map(Into::into)
}

/// Each candidate is a word to compare with, and what to return for it.
fn nearest<'a>(word: &str, candidates: impl Iterator<Item = (&'a str, &'a str)>) -> Option<&'a str> {
    let most_edits = word.len().div_ceil(3);
    let close = candidates.filter(|(candidate, _)| candidate.len().abs_diff(word.len()) <= most_edits);
    let distances = close.map(|(candidate, meant)| (strsim::osa_distance(word, candidate), meant));
    distances.filter(|(distance, _)| *distance <= most_edits).min().map(|(_, meant)| meant)
}
