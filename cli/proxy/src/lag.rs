//! Eventual consistency: each consumer has replicas that learn of a change at different times, and each call lands on
//! any of them. So a success can be followed by a refusal.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;

use crate::dice::Dice;
use crate::faults::{Delay, Faults};
use crate::mutex::lock;

const REPLICAS: usize = 3;
const TAIL_FACTOR: u32 = 3;

/// Picks one consumer's delay from the settings.
pub type Consumer = fn(&Faults) -> Delay;

/// Something that consumers learn late. Names are lower-cased.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Fact {
    /// An entity, such as `role/app`, was created.
    Exists(String),
    /// Something that prevented an entity's deletion was removed.
    Freed(String),
    ProfileHasRole(String),
    TrustsLambda(String),
}

/// One write, with the luck that decides when replicas see it.
#[derive(Clone)]
pub struct Change {
    at: Instant,
    faults: Arc<Faults>,
    /// Where the middle replica falls between the delay's ends.
    middle: f64,
    has_tail: bool,
}

impl Change {
    pub fn now(dice: &Dice, faults: &Arc<Faults>, key: &str) -> Self {
        let has_tail = dice.chance(faults.tail_rate, ("tail", key));
        Self { at: Instant::now(), faults: faults.clone(), middle: dice.roll(("middle", key)), has_tail }
    }

    /// Whether every replica of `consumer` has seen it.
    pub fn is_everywhere(&self, consumer: Consumer) -> bool {
        self.at.elapsed() >= self.arrival(consumer(&self.faults), REPLICAS - 1)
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
    pub fn pick(dice: &Dice, faults: Arc<Faults>, key: &str) -> Self {
        Self { index: (dice.roll(("replica", key)) * REPLICAS as f64) as usize, faults }
    }

    /// The shorter of the delay at the time of the change and the delay now counts: lowering a delay ends a wait, and
    /// raising one hides nothing that had arrived.
    pub fn has_seen(&self, change: &Change, consumer: Consumer) -> bool {
        let arrival = |faults: &Faults| change.arrival(consumer(faults), self.index);
        change.at.elapsed() >= arrival(&change.faults).min(arrival(&self.faults))
    }
}

/// The latest change behind each fact. What never passed through the proxy is old news.
#[derive(Default)]
pub struct Changes(Mutex<HashMap<Fact, Change>>);

impl Changes {
    pub fn record(&self, fact: Fact, change: Change) {
        lock(&self.0).insert(fact, change);
    }

    pub fn forget(&self, fact: &Fact) {
        lock(&self.0).remove(fact);
    }

    pub fn is_news_to(&self, replica: &Replica, fact: &Fact, consumer: Consumer) -> bool {
        lock(&self.0).get(fact).is_some_and(|change| !replica.has_seen(change, consumer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answers(dice: &Dice, change: &Change, faults: &Arc<Faults>) -> Vec<bool> {
        (0..50).map(|_| Replica::pick(dice, faults.clone(), "call").has_seen(change, |f| f.ec2_role)).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn replicas_disagree_between_the_ends_of_a_delay_and_only_then() {
        let (dice, faults) = (Dice::new(0), Arc::new(Faults::consumers_lag(Delay::between(4.0, 8.0))));
        let change = Change::now(&dice, &faults, "profile");
        tokio::time::advance(Duration::from_secs(3)).await;
        assert!(!answers(&dice, &change, &faults).contains(&true));
        tokio::time::advance(Duration::from_secs(3)).await;
        assert!(answers(&dice, &change, &faults).windows(2).any(|pair| pair == [true, false]));
        tokio::time::advance(Duration::from_secs(2)).await;
        assert!(!answers(&dice, &change, &faults).contains(&false));
    }

    #[test]
    fn lowering_a_delay_ends_a_wait_and_raising_one_hides_nothing() {
        let dice = Dice::new(0);
        let (slow, calm) = (Arc::new(Faults::consumers_lag(Delay::seconds(3600.0))), Arc::new(Faults::calm()));
        assert!(!answers(&dice, &Change::now(&dice, &slow, "a"), &calm).contains(&false));
        assert!(!answers(&dice, &Change::now(&dice, &calm, "b"), &slow).contains(&false));
    }
}
