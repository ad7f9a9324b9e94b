use std::ops::{Index, IndexMut};

/// One of the three parties. A challenge is also a party: challenge e opens parties e and e + 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Party {
    Zero,
    One,
    /// The only party whose input share does not come from its tape.
    Two,
}

impl Party {
    pub(crate) const ALL: [Self; 3] = [Self::Zero, Self::One, Self::Two];

    /// Decodes a party from two bits. Returns `None` for 3.
    pub(crate) fn from_bits(bits: u8) -> Option<Self> {
        Self::ALL.get(usize::from(bits)).copied()
    }

    pub(crate) fn next(self) -> Self {
        Self::ALL[(self as usize + 1) % 3]
    }

    /// The party that this challenge does not open.
    pub(crate) fn hidden(self) -> Self {
        self.next().next()
    }

    /// Whether this challenge opens party 2, so that the proof must include that party's input
    /// share.
    pub(crate) fn opens_input_share(self) -> bool {
        self.hidden() != Self::Two
    }
}

impl<T> Index<Party> for [T; 3] {
    type Output = T;

    fn index(&self, party: Party) -> &T {
        &self[party as usize]
    }
}

impl<T> IndexMut<Party> for [T; 3] {
    fn index_mut(&mut self, party: Party) -> &mut T {
        &mut self[party as usize]
    }
}
