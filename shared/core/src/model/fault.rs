//! A failure as users see it: what, where, why, and what to do.

use std::{fmt, ops};

use serde::{Deserialize, Serialize};
use settle_spec::{Problem, limits::MAX_PROBLEMS, shortened};

use super::aws::AwsError;

/// How far the reads for a plan or a drift report have got. The same request goes on from there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadProgress {
    pub reads: usize,
    /// At least so many, since an answer can call for further reads.
    pub remaining: usize,
}

/// Boxed, to keep the many results that may hold one small.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault(Box<FaultDetail>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FaultDetail {
    pub kind: Kind,
    pub message: String,
    pub resource: Option<String>,
    pub hint: Option<String>,
    pub aws_code: Option<String>,
    pub aws_request_id: Option<String>,
    /// What a stuck run left.
    #[serde(default)]
    pub remaining: Vec<String>,
    /// Everything that is wrong with a refused spec.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
    /// The run's plan was refused, as a preview of it would have been. It changed nothing.
    #[serde(default, skip_serializing_if = "ops::Not::not")]
    pub refused: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<ReadProgress>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Invalid,
    Denied,
    Credentials,
    Quota,
    Capacity,
    Conflict,
    Deadline,
    Cancelled,
    Internal,
    /// An alarm under `options.bake` ended the run.
    Alarm,
}

/// Keeps a run within the table's item size, whatever AWS or a function's reply says.
const MAX_MESSAGE_CHARS: usize = 4000;

impl Kind {
    pub fn fault(self, message: impl Into<String>) -> Fault {
        Fault(Box::new(FaultDetail {
            kind: self,
            message: shortened(&message.into(), MAX_MESSAGE_CHARS),
            resource: None,
            hint: None,
            aws_code: None,
            aws_request_id: None,
            remaining: Vec::new(),
            problems: Vec::new(),
            refused: false,
            progress: None,
        }))
    }

    /// One fault for a list of problems; the first gives its resource and hint.
    pub fn of_problems(self, mut problems: Vec<Problem>) -> Fault {
        let mut fault = self.fault(match problems.as_slice() {
            [only] => only.to_string(),
            all => {
                let messages: Vec<_> = all.iter().map(Problem::to_string).collect();
                format!("{}: {}", Problem::tally(all), messages.join("; "))
            }
        });
        if let Some(first) = problems.first() {
            let address: Vec<_> = first.path.split(['.', '[']).take(2).collect();
            fault.resource = Some(address.join(".")).filter(|address| !address.is_empty());
            fault.hint.clone_from(&first.hint);
        }
        // One extra entry says how many problems were left out.
        problems.truncate(MAX_PROBLEMS + 1);
        fault.problems = problems;
        fault
    }
}

impl Fault {
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Adds a sentence to the hint.
    pub fn and_hint(self, more: &str) -> Self {
        let hint = self.hint.as_ref().map_or_else(|| more.to_owned(), |hint| join_hints(hint, more));
        self.hint(hint)
    }

    pub fn at(mut self, resource: impl ToString) -> Self {
        self.resource = Some(resource.to_string());
        self
    }

    pub fn caused_by(mut self, error: &AwsError) -> Self {
        self.aws_code = error.aws_code().map(Into::into);
        self.aws_request_id.clone_from(&error.request_id);
        self
    }
}

/// The hints of the spec's reader have no full stop.
pub fn join_hints(first: &str, second: &str) -> String {
    format!("{}. {second}", first.trim_end_matches('.'))
}

impl From<Vec<Problem>> for Fault {
    fn from(problems: Vec<Problem>) -> Self {
        Kind::Invalid.of_problems(problems)
    }
}

impl ops::Deref for Fault {
    type Target = FaultDetail;

    fn deref(&self) -> &FaultDetail {
        &self.0
    }
}

impl ops::DerefMut for Fault {
    fn deref_mut(&mut self) -> &mut FaultDetail {
        &mut self.0
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.resource {
            Some(resource) if self.problems.is_empty() => write!(f, "{resource}: {}", self.message),
            _ => f.write_str(&self.message),
        }
    }
}
