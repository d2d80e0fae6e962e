//! Bucket policies.

use serde_json::Value;
use settle_core::ports::AwsResult;

use super::{Aws, Millis, documents::one_or_many, refuse};

const MAX_POLICY_BYTES: usize = 20 * 1024;

impl Aws {
    pub fn get_bucket_policy(&mut self, bucket: &str) -> AwsResult<String> {
        let moment = self.seen(self.delays.describe);
        match self.bucket_at(bucket, moment)? {
            Some(policy) => Ok(self.read_principals(policy).0.to_string()),
            None => refuse(404, "NoSuchBucketPolicy", "The bucket policy does not exist"),
        }
    }

    pub fn put_bucket_policy(&mut self, bucket: &str, text: &str) -> AwsResult<()> {
        self.bucket_at(bucket, self.now)?;
        if text.len() > MAX_POLICY_BYTES {
            let message = "Normalized policy document exceeds the maximum allowed size of 20480 bytes";
            return refuse(400, "MalformedPolicy", message);
        }
        let policy: Value = serde_json::from_str(text).unwrap_or_default();
        if one_or_many(&policy["Statement"]).is_empty() {
            return refuse(400, "MalformedPolicy", "Missing required field Statement");
        }
        let Ok(stored) = self.pin_principals(&policy) else {
            return refuse(400, "MalformedPolicy", "Invalid principal in policy");
        };
        self.buckets.set(bucket.into(), self.now, Some(Some(stored)));
        Ok(())
    }

    pub fn delete_bucket_policy(&mut self, bucket: &str) -> AwsResult<()> {
        self.bucket_at(bucket, self.now)?;
        self.buckets.set(bucket.into(), self.now, Some(None));
        Ok(())
    }

    fn bucket_at(&self, bucket: &str, moment: Millis) -> AwsResult<&Option<Value>> {
        let missing = || refuse(404, "NoSuchBucket", "The specified bucket does not exist");
        self.buckets.at(&bucket.to_owned(), moment).map_or_else(missing, Ok)
    }
}
