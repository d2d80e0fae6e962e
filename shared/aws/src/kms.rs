use aws_sdk_kms::{
    Client,
    types::{GrantListEntry, KeyManagerType},
};
use settle_core::ports::{AwsResult, KeyGrantView, KeyView, Kms, KmsReader};

use crate::{
    connection::{Connection, Patience},
    error::{Raw, required},
    pages::all_pages,
};

const LARGEST_PAGE: i32 = 100;

pub struct KmsAdapter {
    reads: Client,
    writes: Client,
}

impl KmsAdapter {
    pub fn new(connection: &Connection) -> Self {
        let client = |patience| Client::new(&connection.config("KMS", patience));
        Self { reads: client(Patience::READ), writes: client(Patience::WRITE) }
    }
}

#[async_trait::async_trait]
impl KmsReader for KmsAdapter {
    async fn describe_key(&self, key: &str) -> AwsResult<KeyView> {
        const ACTION: &str = "kms:DescribeKey";
        let metadata = self.reads.describe_key().key_id(key).send().await.raw(ACTION)?.key_metadata;
        let metadata = required(metadata, ACTION, "metadata")?;
        Ok(KeyView {
            state: required(metadata.key_state, ACTION, "state")?.as_str().into(),
            is_aws_managed: metadata.key_manager == Some(KeyManagerType::Aws),
        })
    }

    async fn key_grants(&self, key: &str, id: Option<&str>) -> AwsResult<Vec<KeyGrantView>> {
        let request = self.reads.list_grants().key_id(key).set_grant_id(id.map(Into::into)).limit(LARGEST_PAGE);
        let pages = all_pages!(request, "kms:ListGrants", |page| page.grants);
        Ok(pages.into_iter().flatten().filter_map(grant_view).collect())
    }
}

#[async_trait::async_trait]
impl Kms for KmsAdapter {
    async fn create_grant(&self, key: &str, name: &str, role: &str, operations: &[String]) -> AwsResult<String> {
        const ACTION: &str = "kms:CreateGrant";
        let operations = operations.iter().map(|operation| operation.as_str().into()).collect();
        let request = self.writes.create_grant().key_id(key).name(name).grantee_principal(role);
        required(request.set_operations(Some(operations)).send().await.raw(ACTION)?.grant_id, ACTION, "id")
    }

    async fn revoke_grant(&self, key: &str, id: &str) -> AwsResult<()> {
        self.writes.revoke_grant().key_id(key).grant_id(id).send().await.raw("kms:RevokeGrant").map(drop)
    }
}

fn grant_view(grant: GrantListEntry) -> Option<KeyGrantView> {
    Some(KeyGrantView {
        id: grant.grant_id?,
        name: grant.name.unwrap_or_default(),
        grantee: grant.grantee_principal.unwrap_or_default(),
    })
}
