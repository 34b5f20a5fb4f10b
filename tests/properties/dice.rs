//! Loaded dice. Each seed favours a few kinds of step, since a fault that takes three rare steps in
//! a row hardly ever shows in an even mix.

use std::ops::{Deref, DerefMut};

use fastrand::Rng;

pub struct Dice {
    rng: Rng,
    habits: u64,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self { habits: rng.u64(..), rng }
    }

    /// Below `sides`. Half of the rolls give one of this seed's three favourites for such a die.
    pub fn roll(&mut self, sides: u8) -> u8 {
        if self.rng.bool() {
            return self.rng.u8(..sides);
        }
        let favourite = u64::from(sides) << 8 | self.rng.u64(..3);
        Rng::with_seed(self.habits ^ favourite).u8(..sides)
    }
}

impl Deref for Dice {
    type Target = Rng;

    fn deref(&self) -> &Rng {
        &self.rng
    }
}

impl DerefMut for Dice {
    fn deref_mut(&mut self) -> &mut Rng {
        &mut self.rng
    }
}
