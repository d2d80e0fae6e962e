//! The statements that a bucket grant stands for.

use serde_json::{Value, json};

use super::bucket_grants::BucketGrant;
use crate::arn::wildcard_match;

impl BucketGrant {
    /// What it adds to the bucket's policy. Each `Sid` starts with `sid`.
    ///
    /// S3 refuses an action on a resource that it does not apply to, so actions are grouped by what they act on.
    pub fn statements(&self, role: &str, sid: &str, partition: &str) -> Vec<Value> {
        let bucket = format!("arn:{partition}:s3:::{}", self.bucket);
        let prefixes: Vec<_> =
            self.prefixes.iter().map(|prefix| format!("{}*", prefix.trim_end_matches('*'))).collect();
        let objects: Vec<_> = match prefixes.as_slice() {
            [] => vec![format!("{bucket}/*")],
            prefixes => prefixes.iter().map(|prefix| format!("{bucket}/{prefix}")).collect(),
        };
        let whole = [objects.clone(), vec![bucket.clone()]].concat();
        let groups = [
            (ActsOn::Objects, "Objects", objects),
            (ActsOn::Listing, "Listing", vec![bucket.clone()]),
            (ActsOn::Bucket, "Bucket", vec![bucket]),
            (ActsOn::Both, "All", whole),
        ];
        let statement = |(acts_on, suffix, resources): (ActsOn, &str, Vec<String>)| {
            let actions: Vec<_> =
                self.actions.iter().filter(|action| ActsOn::of(action, prefixes.is_empty()) == acts_on).collect();
            let mut statement = json!({
                "Sid": format!("{sid}{suffix}"), "Effect": "Allow", "Principal": {"AWS": role},
                "Action": actions, "Resource": resources,
            });
            if acts_on == ActsOn::Listing && !prefixes.is_empty() {
                statement["Condition"] = json!({"StringLike": {"s3:prefix": prefixes}});
            }
            (!actions.is_empty()).then_some(statement)
        };
        groups.into_iter().filter_map(statement).collect()
    }
}

/// What an action applies to.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ActsOn {
    Objects,
    /// The bucket, limited to the prefixes by a condition.
    Listing,
    Bucket,
    /// A wildcard that may cover actions of both sorts.
    Both,
}

impl ActsOn {
    fn of(action: &str, whole_bucket: bool) -> Self {
        let action = action.to_ascii_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| action.contains(word));
        let lists = ["s3:listbucket", "s3:listbucketversions"].iter().any(|listing| wildcard_match(&action, listing));
        match action.as_str() {
            "s3:objectowneroverridetobucketowner" | "s3:initiatereplication" => Self::Objects,
            _ if has(&["*", "?"]) && whole_bucket => Self::Both,
            _ if has(&["bucket"]) && lists => Self::Listing,
            _ if has(&["bucket"]) => Self::Bucket,
            _ if has(&["*", "?", "object", "multipartupload", "replicate", "bypassgovernance"]) => Self::Objects,
            _ => Self::Bucket,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ActsOn;

    #[test]
    fn with_prefixes_no_action_lists_the_whole_bucket() {
        for (action, acts_on) in [
            ("s3:ListBucket", ActsOn::Listing),
            ("s3:ListBucket*", ActsOn::Listing),
            ("s3:*Bucket*", ActsOn::Listing),
            ("s3:List*", ActsOn::Objects),
            ("s3:GetBucket*", ActsOn::Bucket),
            ("s3:ListBucketMultipartUploads", ActsOn::Bucket),
            ("s3:ObjectOwnerOverrideToBucketOwner", ActsOn::Objects),
        ] {
            assert_eq!(ActsOn::of(action, false), acts_on, "{action}");
        }
    }
}
