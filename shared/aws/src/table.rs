use std::collections::HashMap;

use aws_sdk_dynamodb::{
    Client,
    config::Builder,
    error::SdkError,
    operation::{delete_item::DeleteItemError, put_item::PutItemError, transact_write_items::TransactWriteItemsError},
    types::{AttributeValue, Delete, Put, TransactWriteItem},
};
use aws_smithy_runtime_api::client::{
    interceptors::context::InterceptorContext,
    retries::classifiers::{ClassifyRetry, RetryAction},
};
use settle_core::{
    Time,
    ports::{AwsResult, Expect, Item, Key, Query, Table, Write},
};

use crate::{
    connection::{Connection, Patience},
    error::{Raw, required},
};

const TRANSACT: &str = "dynamodb:TransactWriteItems";

type Attributes = HashMap<String, AttributeValue>;

pub struct TableAdapter {
    client: Client,
    name: String,
}

impl TableAdapter {
    pub fn new(connection: &Connection, name: &str) -> Self {
        let config = Builder::from(&connection.config("DYNAMODB", Patience::TABLE)).retry_classifier(Collisions);
        Self { client: Client::from_conf(config.build()), name: name.into() }
    }

    async fn put(&self, item: &Item, expect: &Expect) -> AwsResult<bool> {
        let (condition, values) = condition(expect);
        let request = (self.client.put_item().table_name(&self.name).set_item(Some(item_attributes(item))))
            .set_condition_expression(condition)
            .set_expression_attribute_values(values);
        match request.send().await {
            Err(SdkError::ServiceError(error)) if error.err().is_conditional_check_failed_exception() => Ok(false),
            outcome => outcome.raw("dynamodb:PutItem").map(|_| true),
        }
    }

    async fn delete(&self, key: &Key, expect: &Expect) -> AwsResult<bool> {
        let (condition, values) = condition(expect);
        let request = (self.client.delete_item().table_name(&self.name).set_key(Some(key_attributes(key))))
            .set_condition_expression(condition)
            .set_expression_attribute_values(values);
        match request.send().await {
            Err(SdkError::ServiceError(error)) if error.err().is_conditional_check_failed_exception() => Ok(false),
            outcome => outcome.raw("dynamodb:DeleteItem").map(|_| true),
        }
    }

    async fn transact(&self, writes: &[Write]) -> AwsResult<bool> {
        let items = writes.iter().map(|write| self.transaction_item(write)).collect::<AwsResult<_>>()?;
        match self.client.transact_write_items().set_transact_items(Some(items)).send().await {
            Err(SdkError::ServiceError(error)) if cancelled_for(error.err(), "ConditionalCheckFailed") => Ok(false),
            outcome => outcome.raw(TRANSACT).map(|_| true),
        }
    }

    fn transaction_item(&self, write: &Write) -> AwsResult<TransactWriteItem> {
        let (Write::Put(_, expect) | Write::Delete(_, expect)) = write;
        let (condition, values) = condition(expect);
        let builder = match write {
            Write::Put(item, _) => {
                let put = (Put::builder().table_name(&self.name).set_item(Some(item_attributes(item))))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values);
                TransactWriteItem::builder().put(put.build().raw(TRANSACT)?)
            }
            Write::Delete(key, _) => {
                let delete = (Delete::builder().table_name(&self.name).set_key(Some(key_attributes(key))))
                    .set_condition_expression(condition)
                    .set_expression_attribute_values(values);
                TransactWriteItem::builder().delete(delete.build().raw(TRANSACT)?)
            }
        };
        Ok(builder.build())
    }
}

#[async_trait::async_trait]
impl Table for TableAdapter {
    async fn get(&self, key: &Key) -> AwsResult<Option<Item>> {
        const ACTION: &str = "dynamodb:GetItem";
        let request = self.client.get_item().table_name(&self.name).set_key(Some(key_attributes(key)));
        let reply = request.consistent_read(true).send().await.raw(ACTION)?;
        reply.item.map(|attributes| required(item(attributes), ACTION, "complete item")).transpose()
    }

    async fn query(&self, query: &Query<'_>) -> AwsResult<Vec<Item>> {
        const ACTION: &str = "dynamodb:Query";
        let request = (self.client.query().table_name(&self.name).consistent_read(true))
            .scan_index_forward(!query.descending)
            .expression_attribute_values(":pk", text(query.partition));
        let request = match query.prefix {
            "" => request.key_condition_expression("pk = :pk"),
            prefix => request
                .key_condition_expression("pk = :pk AND begins_with(sk, :prefix)")
                .expression_attribute_values(":prefix", text(prefix)),
        };
        let mut start =
            query.after.map(|sort| key_attributes(&Key { partition: query.partition.into(), sort: sort.into() }));
        let mut items = Vec::new();
        while items.len() < query.limit {
            let wanted = i32::try_from(query.limit - items.len()).ok();
            let page = request.clone().set_exclusive_start_key(start).set_limit(wanted).send().await.raw(ACTION)?;
            for attributes in page.items.into_iter().flatten() {
                items.push(required(item(attributes), ACTION, "complete item")?);
            }
            start = page.last_evaluated_key.filter(|key| !key.is_empty());
            if start.is_none() {
                break;
            }
        }
        Ok(items)
    }

    async fn write(&self, writes: &[Write]) -> AwsResult<bool> {
        // A transaction costs twice as much as a plain write.
        match writes {
            [] => Ok(true),
            [Write::Put(item, expect)] => self.put(item, expect).await,
            [Write::Delete(key, expect)] => self.delete(key, expect).await,
            _ => self.transact(writes).await,
        }
    }
}

/// Has the SDK also retry a write that met a transaction, and a transaction that was throttled in part.
#[derive(Debug)]
struct Collisions;

impl ClassifyRetry for Collisions {
    fn classify_retry(&self, context: &InterceptorContext) -> RetryAction {
        let collided = context.output_or_error().and_then(|it| it.err()?.as_operation_error()).is_some_and(|error| {
            error.downcast_ref().is_some_and(PutItemError::is_transaction_conflict_exception)
                || error.downcast_ref().is_some_and(DeleteItemError::is_transaction_conflict_exception)
                || error.downcast_ref().is_some_and(|error| {
                    let passing = ["TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"];
                    passing.iter().any(|reason| cancelled_for(error, reason))
                        && !cancelled_for(error, "ConditionalCheckFailed")
                })
        });
        if collided { RetryAction::transient_error() } else { RetryAction::NoActionIndicated }
    }

    fn name(&self) -> &'static str {
        "transaction collisions"
    }
}

fn cancelled_for(error: &TransactWriteItemsError, code: &str) -> bool {
    matches!(error, TransactWriteItemsError::TransactionCanceledException(cancelled)
        if cancelled.cancellation_reasons().iter().any(|reason| reason.code() == Some(code)))
}

fn condition(expect: &Expect) -> (Option<String>, Option<Attributes>) {
    match expect {
        Expect::Anything => (None, None),
        Expect::Absent => (Some("attribute_not_exists(pk)".into()), None),
        Expect::Revision(revision) => {
            (Some("revision = :revision".into()), Some([(":revision".into(), text(revision))].into()))
        }
    }
}

fn item(mut attributes: Attributes) -> Option<Item> {
    let mut take = |name| match attributes.remove(name)? {
        AttributeValue::S(value) | AttributeValue::N(value) => Some(value),
        _ => None,
    };
    Some(Item {
        key: Key { partition: take("pk")?, sort: take("sk")? },
        format: take("format")?.parse().ok()?,
        revision: take("revision")?,
        body: take("body")?,
        expires_at: take("expiresAt").and_then(|seconds| seconds.parse::<u64>().ok()?.checked_mul(1000)).map(Time),
    })
}

fn item_attributes(item: &Item) -> Attributes {
    let mut attributes = key_attributes(&item.key);
    attributes.insert("format".into(), AttributeValue::N(item.format.to_string()));
    attributes.insert("revision".into(), text(&item.revision));
    attributes.insert("body".into(), text(&item.body));
    if let Some(time) = item.expires_at {
        attributes.insert("expiresAt".into(), AttributeValue::N(time.epoch_seconds().to_string()));
    }
    attributes
}

fn key_attributes(key: &Key) -> Attributes {
    [("pk".into(), text(&key.partition)), ("sk".into(), text(&key.sort))].into()
}

fn text(value: &str) -> AttributeValue {
    AttributeValue::S(value.into())
}
