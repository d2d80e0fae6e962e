//! Seeded random numbers, in separate streams so that they do not depend on how unrelated calls interleave.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::mutex::lock;

pub struct Random {
    seed: u64,
    /// How many numbers each stream has given.
    drawn: Mutex<HashMap<u64, u64>>,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { seed, drawn: Mutex::default() }
    }

    /// The next number in `0..1` of the stream named `key`.
    pub fn fraction(&self, key: impl Hash) -> f64 {
        let stream = hash((self.seed, key));
        let mut drawn = lock(&self.drawn);
        let count = drawn.entry(stream).or_default();
        let fraction = ChaCha8Rng::seed_from_u64(hash((stream, *count))).random();
        *count += 1;
        fraction
    }

    pub fn chance(&self, probability: f64, key: impl Hash) -> bool {
        probability > 0.0 && self.fraction(key) < probability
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
        let (quiet, busy, other) = (Random::new(1), Random::new(1), Random::new(2));
        for _ in 0..10 {
            busy.fraction("noise");
            let fraction = quiet.fraction("role");
            assert_eq!(fraction, busy.fraction("role"));
            assert_ne!(fraction, other.fraction("role"));
        }
    }
}
