//! circom's table of input signals, which gives each signal's size by the hash of its name.
//!
//! The table is in the wasm's memory. From circom 2.0.4 on, each of its slots holds a size.
//!
//! circom 2.0.0 to 2.0.3 are the *early* releases. An early wasm has no `getInputSignalSize`, and writes
//! a value past the end of its array into the next signal. Before 2.0.2 it has no `getInputSize` either.
//! Its table holds only where each input signal starts, and the sizes follow from those starts.

use std::collections::{HashMap, HashSet};

use proofmill_core::Result;

use super::sandbox::{RunningWasm, Stop};
use super::{hash, unknown, wrong_size};
use crate::curve::VALUE_BYTES;
use crate::input::Signal;
use crate::sections::u32_at;

/// How far the table is from the address that `getSharedRWMemoryStart` gives.
pub(super) const TABLE_OFFSET: usize = VALUE_BYTES + 8;
/// A slot has the hash of a signal's name, then the signal's start, and then its size.
pub(super) const SLOT_BYTES: usize = 16;
/// A slot of an early release lacks the size.
const EARLY_SLOT_BYTES: usize = 12;
pub(super) const EARLY_TABLE_BYTES: usize = 256 * EARLY_SLOT_BYTES;
/// How far from the table an early release's `init` writes the number of input values.
pub(super) const EARLY_COUNT_OFFSET: usize = 5120;

#[derive(Clone, Copy, PartialEq)]
struct Entry {
    size: u32,
    /// In an early table, an array of no values has the same start as the signal after it. Only one of
    /// the signals that share a start has `size` values, and the table does not say which.
    shared_start: Option<u32>,
}

pub(super) struct InputTable {
    by_name_hash: HashMap<u64, Entry>,
    /// How many values the input signals have in all.
    pub(super) count: u32,
}

fn name_hash(slot: &[u8]) -> u64 {
    u64::from(u32_at(slot, 0)) | u64::from(u32_at(slot, 4)) << 32
}

/// The number of a signal's first value, among all of the circuit's values. An empty slot has 0.
fn start(slot: &[u8]) -> u32 {
    u32_at(slot, 8)
}

impl InputTable {
    /// Reads the slots of circom 2.0.4 or later. Gives `None` if one name has two sizes.
    pub(super) fn from_slots(slots: &[u8], count: u32) -> Option<Self> {
        let mut by_name_hash = HashMap::new();
        for slot in slots.chunks_exact(SLOT_BYTES).filter(|slot| start(slot) != 0) {
            let entry = Entry { size: u32_at(slot, 12), shared_start: None };
            if *by_name_hash.entry(name_hash(slot)).or_insert(entry) != entry {
                return None;
            }
        }
        Some(Self { by_name_hash, count })
    }

    /// Reads the slots of an early release, whose signals lie end to end.
    pub(super) fn from_early_slots(slots: &[u8], count: u32) -> Self {
        let slots = slots.chunks_exact(EARLY_SLOT_BYTES).filter(|slot| start(slot) != 0);
        let starts = || slots.clone().map(start);
        let end = starts().min().unwrap_or_default().saturating_add(count);
        let entry = |own: u32| Entry {
            size: starts().filter(|&other| other > own).min().unwrap_or(end).saturating_sub(own),
            shared_start: (starts().filter(|&other| other == own).count() > 1).then_some(own),
        };
        let by_name_hash = slots.clone().map(|slot| (name_hash(slot), entry(start(slot))));
        Self { by_name_hash: by_name_hash.collect(), count }
    }

    /// Reads the table of a running wasm, or gives `None` if the wasm is not from an early release.
    pub(super) fn of_early_wasm(wasm: &mut RunningWasm) -> Result<Option<Self>, Stop> {
        if wasm.exports("getInputSignalSize") || !wasm.exports("getVersion") {
            return Ok(None);
        }
        let table =
            wasm.call_export::<(), u32>("getSharedRWMemoryStart", ())? as usize + TABLE_OFFSET;
        let slots = wasm.bytes_at(table, EARLY_TABLE_BYTES)?.to_vec();
        // With no input to wait for, `init` would run the whole circuit.
        let count = if slots.chunks_exact(EARLY_SLOT_BYTES).all(|slot| start(slot) == 0) {
            0
        } else {
            wasm.call_export::<u32, ()>("init", 0)?;
            u32_at(wasm.bytes_at(table + EARLY_COUNT_OFFSET, 4)?, 0)
        };
        Ok(Some(Self::from_early_slots(&slots, count)))
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.by_name_hash.contains_key(&hash(name))
    }

    /// Checks that the circuit has each of these signals, with as many values as were given.
    pub(super) fn check(&self, signals: &[Signal]) -> Result<()> {
        let mut filled = HashSet::new();
        for signal in signals {
            let found = signal.count();
            let wanted = match self.by_name_hash.get(&hash(&signal.name)) {
                None | Some(Entry { shared_start: Some(_), .. }) if found == 0 => continue,
                None => return Err(unknown(signal)),
                Some(entry) if entry.shared_start.is_some_and(|start| !filled.insert(start)) => 0,
                Some(entry) => entry.size,
            };
            if found != wanted as usize {
                return Err(wrong_size(signal, wanted));
            }
        }
        Ok(())
    }
}
