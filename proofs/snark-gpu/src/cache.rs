//! The points and roots that stay on the device between proofs.
//!
//! A key that needs room drives out whole keys, starting with the one that was used longest ago. If it is too large even then, it
//! keeps the parts that came first, and its other parts are uploaded for each proof.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use proofmill_core::Result;

use crate::Key;
use crate::transforms::Roots;

/// A key's lists of points, by their names in `proofmill-snark`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum List {
    A,
    B,
    L,
    H,
}

/// One buffer of a key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    Roots(Roots),
    /// The part of a list that starts at this position.
    Points(List, usize),
}

struct KeptKey {
    /// A key is known by its address. Two keys can share a verifying key and still differ, so no hash of that would do.
    key: Weak<Key>,
    buffers: HashMap<Item, wgpu::Buffer>,
}

impl KeptKey {
    fn bytes(&self) -> usize {
        self.buffers.values().map(|buffer| buffer.size() as usize).sum()
    }
}

#[derive(Default)]
pub(crate) struct Cache {
    /// The key in use is the last.
    keys: Vec<KeptKey>,
    room: usize,
    /// How many bytes have been uploaded, whether or not they were kept.
    pub(crate) loaded_bytes: usize,
}

impl Cache {
    /// Makes `key` the key in use, and brings the cache within `room` bytes. Drops the keys that the host has dropped.
    pub(crate) fn select(&mut self, key: &Arc<Key>, room: usize) {
        self.keys.retain(|kept| kept.key.strong_count() > 0);
        let found = self.keys.iter().position(|kept| kept.key.as_ptr() == Arc::as_ptr(key));
        let kept = found.map(|at| self.keys.remove(at)).filter(|kept| kept.bytes() <= room);
        let new = || KeptKey { key: Arc::downgrade(key), buffers: HashMap::new() };
        self.keys.push(kept.unwrap_or_else(new));
        self.room = room;
        self.make_room(0);
    }

    /// Returns a buffer of the key in use. If it is missing, `load` makes it, with this many bytes.
    pub(crate) fn get(
        &mut self,
        item: Item,
        bytes: usize,
        load: impl FnOnce() -> Result<wgpu::Buffer>,
    ) -> Result<wgpu::Buffer> {
        if let Some(buffer) = self.keys.last().and_then(|kept| kept.buffers.get(&item)) {
            return Ok(buffer.clone());
        }
        let (fits, buffer) = (self.make_room(bytes), load()?);
        self.loaded_bytes += bytes;
        if let Some(kept) = self.keys.last_mut().filter(|_| fits) {
            kept.buffers.insert(item, buffer.clone());
        }
        Ok(buffer)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.keys.iter().map(KeptKey::bytes).sum()
    }

    /// Returns whether this many more bytes now fit.
    fn make_room(&mut self, bytes: usize) -> bool {
        while self.bytes() + bytes > self.room && self.keys.len() > 1 {
            self.keys.remove(0);
        }
        self.bytes() + bytes <= self.room
    }
}
