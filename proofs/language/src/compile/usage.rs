//! Finds the inputs that no check and no public value depends on. A proof would say nothing about those.

/// Stands for the set of inputs that a value was computed from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Origin(u32);

impl Origin {
    pub(crate) const NONE: Self = Self(0);
}

/// A graph in which each origin is an input, or the union of two earlier origins.
pub(super) struct Usage {
    parents: Vec<[Origin; 2]>,
    is_used: Vec<bool>,
}

impl Usage {
    pub(super) fn new() -> Self {
        Self { parents: vec![[Origin::NONE; 2]], is_used: vec![false] }
    }

    fn push(&mut self, parents: [Origin; 2]) -> Origin {
        self.parents.push(parents);
        self.is_used.push(false);
        Origin(self.parents.len() as u32 - 1)
    }

    pub(super) fn input(&mut self) -> Origin {
        self.push([Origin::NONE; 2])
    }

    pub(super) fn join(&mut self, a: Origin, b: Origin) -> Origin {
        match (a, b) {
            (Origin::NONE, only) | (only, Origin::NONE) => only,
            _ if a == b => a,
            _ => self.push([a, b]),
        }
    }

    pub(super) fn mark_used(&mut self, origin: Origin) {
        self.is_used[origin.0 as usize] = true;
    }

    /// Returns a function that tells whether an input is used.
    pub(super) fn finish(mut self) -> impl Fn(Origin) -> bool {
        for (index, parents) in self.parents.iter().enumerate().rev() {
            if self.is_used[index] {
                parents.iter().for_each(|parent| self.is_used[parent.0 as usize] = true);
            }
        }
        move |origin| self.is_used[origin.0 as usize]
    }
}
