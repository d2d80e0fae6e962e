//! The core's ports over the AWS SDK, one module a service. An adapter translates and decides nothing.

mod alarms;
mod connection;
mod ec2;
mod error;
mod events;
mod fingerprint;
mod iam;
mod lambda;
mod logs;
mod pages;
mod replies;
mod s3;
mod table;
mod time;
mod transport;
mod workflow;

pub use alarms::AlarmsAdapter;
pub use connection::Connection;
pub use ec2::Ec2Adapter;
pub use events::EventsAdapter;
pub use iam::IamAdapter;
pub use lambda::LambdaAdapter;
pub use logs::LogsAdapter;
pub use replies::RepliesAdapter;
pub use s3::S3Adapter;
pub use table::TableAdapter;
pub use workflow::WorkflowAdapter;
