//! Eventual consistency: each consumer has replicas that learn of a change at different times, and each call lands on
//! any of them. So a success can be followed by a refusal.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use crate::{
    faults::{Delay, Faults},
    mutex::lock,
    random::Random,
};

const REPLICAS: usize = 3;
const TAIL_FACTOR: u32 = 3;

/// One of the delays in [`Faults`].
#[derive(Debug, Clone, Copy)]
pub enum Lag {
    Ec2Profile,
    Ec2Role,
    LambdaRole,
    Principals,
    IamReads,
    IamWrites,
    IamDeletes,
    Ec2Reads,
}

impl Lag {
    /// Its name in a fault file.
    pub fn setting(self) -> &'static str {
        match self {
            Self::Ec2Profile => "ec2Profile",
            Self::Ec2Role => "ec2Role",
            Self::LambdaRole => "lambdaRole",

            Self::Principals => "principals",
            Self::IamReads => "iamReads",
            Self::IamWrites => "iamWrites",
            Self::IamDeletes => "iamDeletes",
            Self::Ec2Reads => "ec2Reads",
        }
    }

    fn delay(self, faults: &Faults) -> Delay {
        match self {
            Self::Ec2Profile => faults.ec2_profile,
            Self::Ec2Role => faults.ec2_role,
            Self::LambdaRole => faults.lambda_role,

            Self::Principals => faults.principals,
            Self::IamReads => faults.iam_reads,
            Self::IamWrites => faults.iam_writes,
            Self::IamDeletes => faults.iam_deletes,
            Self::Ec2Reads => faults.ec2_reads,
        }
    }
}

/// Something that consumers learn late. Names are lower-cased.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Fact {
    /// An entity, such as `role/app`, was created.
    Exists(String),
    /// Something that prevented an entity's deletion was removed.
    Deletable(String),
    ProfileHasRole(String),
    TrustsLambda(String),
}

/// One write, with the random draws that decide when each replica sees it.
#[derive(Clone)]
pub struct Change {
    at: Instant,
    faults: Arc<Faults>,
    /// Where the middle replica falls between the delay's ends.
    middle: f64,
    /// Whether the slowest replica takes `TAIL_FACTOR` times as long.
    has_tail: bool,
}

impl Change {
    pub fn now(random: &Random, faults: &Arc<Faults>, key: &str) -> Self {
        let has_tail = random.chance(faults.tail_rate, ("tail", key));
        Self { at: Instant::now(), faults: faults.clone(), middle: random.fraction(("middle", key)), has_tail }
    }

    pub fn has_reached_all_replicas(&self, lag: Lag) -> bool {
        self.time_to_reach_all_replicas(lag).is_zero()
    }

    pub fn time_to_reach_all_replicas(&self, lag: Lag) -> Duration {
        self.arrival(lag.delay(&self.faults), REPLICAS - 1).saturating_sub(self.at.elapsed())
    }

    pub fn is_before(&self, other: &Self) -> bool {
        self.at < other.at
    }

    pub fn without_tail(&self) -> Self {
        Self { has_tail: false, ..self.clone() }
    }

    fn arrival(&self, Delay { min, max }: Delay, replica: usize) -> Duration {
        match replica {
            0 => min,
            1 => min + max.saturating_sub(min).mul_f64(self.middle),
            _ if self.has_tail => max.saturating_mul(TAIL_FACTOR),
            _ => max,
        }
    }
}

/// The replica that one call landed on.
pub struct Replica {
    index: usize,
    faults: Arc<Faults>,
}

impl Replica {
    pub fn pick(random: &Random, faults: Arc<Faults>, key: &str) -> Self {
        Self { index: (random.fraction(("replica", key)) * REPLICAS as f64) as usize, faults }
    }

    /// The delay may have been reconfigured since the change. The shorter of the two counts, so lowering a delay ends a
    /// wait, and raising one hides nothing that had arrived.
    pub fn has_seen(&self, change: &Change, lag: Lag) -> bool {
        let arrival = |faults: &Faults| change.arrival(lag.delay(faults), self.index);
        change.at.elapsed() >= arrival(&change.faults).min(arrival(&self.faults))
    }
}

/// The latest change behind each fact. A fact that never passed through the proxy is known to all replicas.
#[derive(Default)]
pub struct Changes(Mutex<HashMap<Fact, Change>>);

impl Changes {
    pub fn record(&self, fact: Fact, change: Change) {
        lock(&self.0).insert(fact, change);
    }

    pub fn forget(&self, fact: &Fact) {
        lock(&self.0).remove(fact);
    }

    pub fn behind(&self, fact: &Fact) -> Option<Change> {
        lock(&self.0).get(fact).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answers(random: &Random, change: &Change, faults: &Arc<Faults>) -> Vec<bool> {
        (0..50).map(|_| Replica::pick(random, faults.clone(), "call").has_seen(change, Lag::Ec2Role)).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn replicas_disagree_between_the_ends_of_a_delay_and_only_then() {
        let (random, faults) = (Random::new(0), Arc::new(Faults::consumers_lag(Delay::between(4.0, 8.0))));
        let change = Change::now(&random, &faults, "profile");
        tokio::time::advance(Duration::from_secs(3)).await;
        assert!(!answers(&random, &change, &faults).contains(&true));
        tokio::time::advance(Duration::from_secs(3)).await;
        assert!(answers(&random, &change, &faults).windows(2).any(|pair| pair == [true, false]));
        tokio::time::advance(Duration::from_secs(2)).await;
        assert!(!answers(&random, &change, &faults).contains(&false));
    }

    #[test]
    fn lowering_a_delay_ends_a_wait_and_raising_one_hides_nothing() {
        let random = Random::new(0);
        let (slow, calm) = (Arc::new(Faults::consumers_lag(Delay::seconds(3600.0))), Arc::new(Faults::calm()));
        assert!(!answers(&random, &Change::now(&random, &slow, "a"), &calm).contains(&false));
        assert!(!answers(&random, &Change::now(&random, &calm, "b"), &slow).contains(&false));
    }
}
