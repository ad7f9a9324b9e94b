//! A cheating prover survives a repetition with probability 2/3, so each repetition gives log2(3/2)
//! bits of security (section 4.2).

/// Seeds and AES keys have 128 bits and commitments have 256, so more repetitions cannot raise the
/// security above this level.
pub const MAX_SECURITY_BITS: u32 = 128;

/// log2(3/2), rounded down to nine places.
const NANOBITS_PER_REPETITION: u64 = 584_962_500;
const NANOBITS_PER_BIT: u64 = 1_000_000_000;

/// Returns the bits of soundness that this many repetitions give, rounded down.
pub fn security_bits(repetitions: u32) -> u32 {
    let bits = u64::from(repetitions) * NANOBITS_PER_REPETITION / NANOBITS_PER_BIT;
    bits.min(MAX_SECURITY_BITS.into()) as u32
}

/// Returns the fewest repetitions that give `bits` bits of soundness, or `None` unless `bits` is
/// from 1 to 128.
pub fn repetitions_for(bits: u32) -> Option<u32> {
    let repetitions = (u64::from(bits) * NANOBITS_PER_BIT).div_ceil(NANOBITS_PER_REPETITION);
    (1..=MAX_SECURITY_BITS).contains(&bits).then_some(repetitions as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_levels_take_the_papers_repetitions() {
        assert_eq!([40, 80, 128].map(repetitions_for), [69, 137, 219].map(Some));
        assert_eq!([0, 129].map(repetitions_for), [None; 2]);
    }

    #[test]
    fn the_level_is_rounded_down_and_capped() {
        for repetitions in 0..=219 {
            let exact = f64::from(repetitions) * 1.5f64.log2();
            assert_eq!(security_bits(repetitions), exact as u32);
        }
        assert_eq!([5000, u32::MAX].map(security_bits), [128; 2]);
    }
}
