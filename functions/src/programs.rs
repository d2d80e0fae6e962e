//! What each binary holds. The linker drops the handlers and clients that a binary's entry here does not name.

use std::process::ExitCode;

use settle_catalog::{self as catalog, Program, Service::*};

use crate::{
    doors,
    runtime::{self, Handler, Wiring},
    services, tasks, watchers,
};

pub const DOOR: Binary = Binary {
    program: Program::Door,
    handler_for: door_handler,
    clients: &[READERS_AND_MESSAGING, &[(Logs, services::logs)]],
};
pub const CONTROL: Binary =
    Binary { program: Program::Control, handler_for: control_handler, clients: &[READERS_AND_MESSAGING] };
pub const IAM: Binary = worker(Program::Iam, &[&[(IamWriter, services::iam)]]);
pub const EC2: Binary = worker(Program::Ec2, &[&[(Ec2Writer, services::ec2)], IAM_READER]);
pub const LAMBDA: Binary = worker(Program::Lambda, &[&[(LambdaWriter, services::lambda)], IAM_READER]);
pub const S3: Binary = worker(Program::S3, &[&[(S3Writer, services::s3)], IAM_READER]);
pub const SQS: Binary = worker(Program::Sqs, &[&[(SqsWriter, services::sqs)], IAM_READER]);
pub const SNS: Binary = worker(Program::Sns, &[&[(SnsWriter, services::sns)], IAM_READER]);
pub const KMS: Binary = worker(Program::Kms, &[&[(KmsWriter, services::kms)], IAM_READER]);
pub const ECS: Binary = worker(Program::Ecs, &[&[(EcsWriter, services::ecs)], IAM_READER]);
pub const AUTO_SCALING: Binary = worker(
    Program::AutoScaling,
    &[
        &[
            (AutoScalingWriter, services::auto_scaling),
            (AutoScalingReader, services::auto_scaling_reader),
            (Ec2Writer, services::ec2),
        ],
        IAM_READER,
    ],
);

const IAM_READER: &[Client] = &[(IamReader, services::iam_reader)];

const READERS_AND_MESSAGING: &[Client] = &[
    (IamReader, services::iam_reader),
    (Ec2Reader, services::ec2_reader),
    (LambdaReader, services::lambda_reader),
    (S3Reader, services::s3_reader),
    (SqsReader, services::sqs_reader),
    (SnsReader, services::sns_reader),
    (KmsReader, services::kms_reader),
    (EcsReader, services::ecs_reader),
    (AutoScalingReader, services::auto_scaling_reader),
    (Workflow, services::workflow),
    (Events, services::events),
    (StackReplies, services::stack_replies),
    (Alarms, services::alarms),
];

const fn worker(program: Program, clients: &'static [&'static [Client]]) -> Binary {
    Binary { program, handler_for: operation_handler, clients }
}

fn door_handler(row: &catalog::Function) -> Option<Handler> {
    match row.name {
        "http" => Some(doors::http::handle),
        "events" => Some(doors::events::handle),
        "cloudformation" => Some(doors::cloudformation::handle),
        _ => None,
    }
}

fn control_handler(row: &catalog::Function) -> Option<Handler> {
    match row.name {
        "advance" => Some(tasks::advance),
        "plan" => Some(tasks::plan),
        "finish" => Some(tasks::finish),
        "reaper" => Some(watchers::reaper::handle),
        "drift" => Some(watchers::drift::handle),
        _ => operation_handler(row),
    }
}

fn operation_handler(row: &catalog::Function) -> Option<Handler> {
    if row.operation.is_some() { Some(tasks::work) } else { None }
}

/// The code for all the functions of one program.
pub struct Binary {
    program: Program,
    handler_for: fn(&catalog::Function) -> Option<Handler>,
    clients: &'static [&'static [Client]],
}

/// A service as the table names it, and the code that connects it.
type Client = (catalog::Service, services::Service);

impl Binary {
    /// Runs as the function that Lambda names, with only the services of that function's row.
    pub fn serve(&self) -> ExitCode {
        runtime::serve_by_name(&|name| self.wiring(name))
    }

    fn wiring(&self, name: &str) -> Result<Wiring, String> {
        let binary = self.program.binary();
        let rows = self.rows();
        let Some(row) = rows.iter().find(|row| row.name == name) else {
            let names: Vec<&str> = rows.iter().map(|row| row.name).collect();
            return Err(format!("{binary} has no function {name:?}; it has {}", names.join(", ")));
        };
        let handler = (self.handler_for)(row).ok_or_else(|| format!("{binary} has no handler for {name}"))?;
        let mut services = Vec::new();
        for wanted in &row.services {
            let Some((_, connect)) = self.clients.iter().copied().flatten().find(|(service, _)| service == wanted)
            else {
                return Err(format!("{binary} has no {wanted:?}, which {name} needs"));
            };
            services.push(*connect);
        }
        Ok(Wiring { handler, services })
    }

    fn rows(&self) -> Vec<catalog::Function> {
        catalog::functions().into_iter().filter(|row| row.program == self.program).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const BINARIES: [Binary; 11] = [DOOR, CONTROL, IAM, EC2, LAMBDA, S3, SQS, SNS, KMS, ECS, AUTO_SCALING];

    #[test]
    fn each_function_is_served_by_its_own_program_alone_and_connects_only_its_row() {
        for row in catalog::functions() {
            let own = BINARIES.iter().find(|binary| binary.program == row.program).unwrap();
            assert_eq!(own.wiring(row.name).unwrap().services.len(), row.services.len(), "{}", row.name);
            assert_eq!(BINARIES.iter().filter(|binary| binary.wiring(row.name).is_ok()).count(), 1, "{}", row.name);
        }
    }

    #[test]
    fn a_binary_links_no_client_that_its_functions_leave_unused() {
        for binary in BINARIES {
            let linked: BTreeSet<_> = binary.clients.concat().iter().map(|(service, _)| *service).collect();
            let used: BTreeSet<_> = binary.rows().into_iter().flat_map(|row| row.services).collect();
            assert_eq!(linked, used, "{:?}", binary.program);
        }
    }
}
