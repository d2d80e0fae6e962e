//! Seeded chance that does not depend on how unrelated calls interleave.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::mutex::lock;

pub struct Dice {
    seed: u64,
    rolls: Mutex<HashMap<u64, u64>>,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { seed, rolls: Mutex::default() }
    }

    /// The next number in `0..1` of the stream named `key`.
    pub fn roll(&self, key: impl Hash) -> f64 {
        let stream = hash((self.seed, key));
        let count = *lock(&self.rolls).entry(stream).and_modify(|count| *count += 1).or_default();
        ChaCha8Rng::seed_from_u64(hash((stream, count))).random()
    }

    pub fn chance(&self, probability: f64, key: impl Hash) -> bool {
        probability > 0.0 && self.roll(key) < probability
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_depends_on_the_seed_and_not_on_other_streams() {
        let (quiet, busy, other) = (Dice::new(1), Dice::new(1), Dice::new(2));
        for _ in 0..10 {
            busy.roll("noise");
            let roll = quiet.roll("role");
            assert_eq!(roll, busy.roll("role"));
            assert_ne!(roll, other.roll("role"));
        }
    }
}
