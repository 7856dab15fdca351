use rand::{Rng as _, SeedableRng};
use serde::{Deserialize, Serialize};

/// The random number generator of every method. Its output is the same on all platforms.
pub type Rng = rand::rngs::Xoshiro256PlusPlus;

/// The root of a tree of random streams.
///
/// Each parallel task derives its own stream, so results do not depend on the number of threads.
///
/// ```
/// use mcp_stats::Seed;
///
/// let permutations = Seed(7).named("permutations");
/// assert_ne!(permutations.nth(0), permutations.nth(1));
/// assert_eq!(permutations.nth(0), Seed(7).named("permutations").nth(0));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Seed(pub u64);

impl Seed {
    /// The seed of the `index`-th task.
    pub fn nth(self, index: usize) -> Self {
        let scrambled = self.rng().next_u64();
        Self(Self(scrambled ^ index as u64).rng().next_u64())
    }

    /// The seed of a named task.
    pub fn named(self, name: &str) -> Self {
        name.bytes().fold(self.nth(name.len()), |seed, byte| seed.nth(byte.into()))
    }

    /// This seed's stream.
    pub fn rng(self) -> Rng {
        Rng::seed_from_u64(self.0)
    }
}
