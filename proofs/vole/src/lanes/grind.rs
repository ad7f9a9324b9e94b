//! The search for a counter that gives a usable challenge.

use proofmill_lanes::blake3::hash_block;
use proofmill_lanes::rows::scatter;
use proofmill_lanes::{Kernel, MAX_LANES, Simd, Vector};

use super::{count_in_lanes, message_in_lanes};
use crate::setting::Setting;
use crate::transcript::{self, Challenge, Hash};

pub(crate) struct Grind<'a> {
    pub(crate) setting: Setting,
    pub(crate) third: &'a Hash,
}

impl Kernel for Grind<'_> {
    type Output = Challenge;

    /// About one counter in 2^11 works, so the counter never runs out.
    fn run<S: Simd>(self, simd: S) -> Challenge {
        simd.vectorize(
            #[inline(always)]
            || {
                let mut message =
                    message_in_lanes(simd, &transcript::challenge_message(self.third, 0));
                let (mut first, mut hashes) = (0, [[0; 32]; MAX_LANES]);
                loop {
                    message[15] = count_in_lanes(simd, first);
                    scatter(simd, &hash_block(simd, &message), &mut hashes, 0);
                    for (counter, &hash) in (first..).zip(&hashes[..S::V::LANES]) {
                        let challenge = Challenge { hash, counter };
                        if challenge.is_usable(self.setting) {
                            return challenge;
                        }
                    }
                    first += S::V::LANES as u32;
                }
            },
        )
    }
}
