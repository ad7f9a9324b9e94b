//! The sizes of the input signals, for a wasm from circom 2.0.0 to 2.0.3.
//!
//! Such a wasm has no `getInputSignalSize`, and writes a value past the end of its array into the next
//! signal. Before 2.0.2 it has no `getInputSize` either. All four releases keep a table of where each
//! input signal starts, at the same place in their memory, and the sizes follow from that table.

use std::collections::HashSet;

use proofmill_core::Result;

use super::sandbox::{RunningWasm, Stop};
use super::{hash, unknown, wrong_size};
use crate::curve::VALUE_BYTES;
use crate::input::Signal;
use crate::sections::u32_at;

/// How far the table is from the address that `getSharedRWMemoryStart` gives.
const TABLE_OFFSET: usize = VALUE_BYTES + 8;
const SLOTS: usize = 256;
/// A slot has the hash of a signal's name, and then the signal's start, which is 0 in an empty slot.
const SLOT_BYTES: usize = 12;
/// How far from the table `init` writes the number of input values.
const COUNT_OFFSET: usize = 5120;

struct Entry {
    name_hash: u64,
    /// The number of the signal's first value, among all of the circuit's values.
    start: u32,
}

pub(super) struct InputTable {
    /// Sorted by start. The signals lie end to end.
    entries: Vec<Entry>,
    /// How many values the input signals have in all.
    pub(super) count: u32,
}

impl InputTable {
    /// Reads the table, or gives `None` for a wasm that is not from one of these releases.
    pub(super) fn read(wasm: &mut RunningWasm) -> Result<Option<Self>, Stop> {
        if wasm.exports("getInputSignalSize") || !wasm.exports("getVersion") {
            return Ok(None);
        }
        let table =
            wasm.call_export::<(), u32>("getSharedRWMemoryStart", ())? as usize + TABLE_OFFSET;
        let slots = wasm.bytes_at(table, SLOTS * SLOT_BYTES)?.chunks_exact(SLOT_BYTES);
        let entry = |slot: &[u8]| Entry {
            name_hash: u64::from(u32_at(slot, 0)) | u64::from(u32_at(slot, 4)) << 32,
            start: u32_at(slot, 8),
        };
        let mut entries: Vec<_> = slots.map(entry).filter(|entry| entry.start != 0).collect();
        entries.sort_by_key(|entry| entry.start);
        // With no input to wait for, `init` would run the whole circuit.
        if entries.is_empty() {
            return Ok(Some(Self { entries, count: 0 }));
        }
        wasm.call_export::<u32, ()>("init", 0)?;
        Ok(Some(Self { entries, count: u32_at(wasm.bytes_at(table + COUNT_OFFSET, 4)?, 0) }))
    }

    /// Checks that the circuit has each of these signals, with as many values as were given.
    pub(super) fn check(&self, signals: &[Signal]) -> Result<()> {
        let mut filled = HashSet::new();
        for signal in signals {
            let (name_hash, found) = (hash(&signal.name), signal.count());
            let start = match self.entries.iter().find(|entry| entry.name_hash == name_hash) {
                Some(entry) => entry.start,
                None if found == 0 => continue,
                None => return Err(unknown(signal)),
            };
            // An array of no values has the same start as the signal after it.
            if found == 0 && self.entries.iter().filter(|entry| entry.start == start).count() > 1 {
                continue;
            }
            let wanted = if filled.insert(start) { self.size_at(start) } else { 0 };
            if found != wanted as usize {
                return Err(wrong_size(signal, wanted));
            }
        }
        Ok(())
    }

    /// How many values lie between an entry's `start` and the next signal, or the end of the inputs.
    fn size_at(&self, start: u32) -> u32 {
        let next = self.entries.iter().map(|entry| entry.start).find(|&other| other > start);
        next.unwrap_or(self.entries[0].start.saturating_add(self.count)).saturating_sub(start)
    }
}
