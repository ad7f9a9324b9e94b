//! Types, and the values that the compiler computes with.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use proofmill_circuit::gadgets::{self, Bytes, width_for};
use proofmill_circuit::ring::{self, Bit};

use crate::compile::usage::Origin;

pub(crate) type Wire = ring::Wire<Bit>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// The type of a block that ends in a statement.
    Nothing,
    Bool,
    /// An unsigned number of this width, with its lowest bit first.
    Number(usize),
    /// This many bytes in order, each with its lowest bit first.
    Bytes(usize),
    /// Room for this many bytes, and then their hidden length.
    BytesUpTo(usize),
    Array(Arc<Type>, usize),
}

impl Type {
    /// The type of a literal whose surroundings give it no other.
    pub(crate) const U32: Self = Self::Number(32);

    /// How many wires a value of this type has.
    pub(crate) fn bits(&self) -> usize {
        match self {
            Self::Nothing => 0,
            Self::Bool => 1,
            Self::Number(width) => *width,
            Self::Bytes(length) => length.saturating_mul(8),
            Self::BytesUpTo(capacity) => {
                capacity.saturating_mul(8).saturating_add(width_for(*capacity))
            }
            Self::Array(item, count) => item.bits().saturating_mul(*count),
        }
    }

    /// The type that is left when all arrays are flattened.
    pub(crate) fn innermost(&self) -> &Self {
        if let Self::Array(item, _) = self { item.innermost() } else { self }
    }

    /// Whether this is a number, or an array of numbers.
    pub(crate) fn holds_numbers(&self) -> bool {
        matches!(self.innermost(), Self::Number(_))
    }

    pub(crate) fn depth(&self) -> usize {
        if let Self::Array(item, _) = self { 1 + item.depth() } else { 0 }
    }

    /// The most bytes that a value has, if this is a type of bytes.
    pub(crate) fn capacity(&self) -> Option<usize> {
        if let Self::Bytes(capacity) | Self::BytesUpTo(capacity) = self {
            Some(*capacity)
        } else {
            None
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Nothing => write!(f, "no value"),
            Self::Bool => write!(f, "bool"),
            Self::Number(width) => write!(f, "u{width}"),
            Self::Bytes(length) => write!(f, "bytes[{length}]"),
            Self::BytesUpTo(capacity) => write!(f, "bytes[..{capacity}]"),
            Self::Array(item, count) => write!(f, "[{item}; {count}]"),
        }
    }
}

#[derive(Clone)]
pub(crate) enum Value {
    /// A constant number that has no type yet, and will take one from where it is used.
    Integer(u64),
    Typed(Typed),
}

#[derive(Clone)]
pub(crate) struct Typed {
    pub(crate) ty: Type,
    pub(crate) wires: Rc<[Wire]>,
    /// The inputs that the value was computed from.
    pub(crate) origin: Origin,
}

impl Value {
    pub(crate) fn nothing() -> Self {
        Self::Typed(Typed { ty: Type::Nothing, wires: Rc::default(), origin: Origin::NONE })
    }

    pub(crate) fn ty(&self) -> Option<&Type> {
        if let Self::Typed(typed) = self { Some(&typed.ty) } else { None }
    }

    /// Names the value's type, for a message.
    pub(crate) fn type_name(&self) -> String {
        self.ty().map_or("a number".into(), Type::to_string)
    }

    /// The value of a number that is known while the circuit is built.
    pub(crate) fn constant(&self) -> Option<u64> {
        match self {
            Self::Integer(value) => Some(*value),
            Self::Typed(Typed { ty: Type::Number(_), wires, .. }) => gadgets::to_constant(wires),
            Self::Typed(_) => None,
        }
    }
}

impl From<Typed> for Value {
    fn from(typed: Typed) -> Self {
        Self::Typed(typed)
    }
}

impl Typed {
    /// The value as gadgets take it, if it is bytes.
    pub(crate) fn bytes(&self) -> Option<Bytes> {
        let (bits, length) = self.wires.split_at(8 * self.ty.capacity()?);
        Some(match self.ty {
            Type::Bytes(_) => Bytes::new(bits.into()),
            _ => Bytes::with_hidden_length(bits.into(), length.into()),
        })
    }
}
