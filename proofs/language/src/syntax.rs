//! The syntax tree. Its names borrow from the file's text.

use crate::mistake::Span;

#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    pub(crate) text: &'a str,
    pub(crate) span: Span,
}

pub(crate) struct File<'a> {
    pub(crate) functions: Vec<Function<'a>>,
    pub(crate) statements: Vec<Statement<'a>>,
}

pub(crate) struct Function<'a> {
    pub(crate) name: Name<'a>,
    pub(crate) parameters: Vec<(Name<'a>, TypeSyntax<'a>)>,
    pub(crate) result: Option<TypeSyntax<'a>>,
    pub(crate) body: Block<'a>,
}

/// Statements in braces. If the last one is an expression, that is the block's value.
pub(crate) struct Block<'a> {
    pub(crate) statements: Box<[Statement<'a>]>,
    pub(crate) span: Span,
}

pub(crate) enum Statement<'a> {
    Input {
        name: Name<'a>,
        ty: Box<TypeSyntax<'a>>,
        is_public: bool,
    },
    /// `let NAME = EXPR`, or `public NAME = EXPR`.
    Define {
        name: Name<'a>,
        ty: Option<Box<TypeSyntax<'a>>>,
        value: Expr<'a>,
        is_public: bool,
    },
    Assign(Name<'a>, Expr<'a>),
    Assert(Expr<'a>),
    For(Name<'a>, Box<Range<'a>>, Block<'a>),
    Expr(Expr<'a>),
}

pub(crate) struct TypeSyntax<'a> {
    pub(crate) kind: TypeKind<'a>,
    pub(crate) span: Span,
}

pub(crate) enum TypeKind<'a> {
    Bool,
    Number(usize),
    Bytes(Expr<'a>),
    BytesUpTo(Expr<'a>),
    Array(Box<TypeSyntax<'a>>, Expr<'a>),
}

pub(crate) struct Range<'a> {
    pub(crate) start: Option<Expr<'a>>,
    pub(crate) end: Option<Expr<'a>>,
    pub(crate) includes_end: bool,
}

pub(crate) struct Expr<'a> {
    pub(crate) kind: ExprKind<'a>,
    pub(crate) span: Span,
}

pub(crate) enum ExprKind<'a> {
    Bool(bool),
    Integer(u64),
    Bytes(Box<[u8]>),
    Variable(&'a str),
    Not(Box<Expr<'a>>),
    /// Operators of one precedence, from left to right. A long chain is not deep.
    Chain(Box<Expr<'a>>, Box<[(Operator, Expr<'a>)]>),
    /// `as`, to a number of this width.
    Cast(Box<Expr<'a>>, usize),
    Index(Box<[Expr<'a>; 2]>),
    Slice(Box<Expr<'a>>, Box<Range<'a>>),
    Call(Box<Name<'a>>, Box<[Expr<'a>]>),
    Array(Box<[Expr<'a>]>),
    /// `[VALUE; COUNT]`.
    Repeat(Box<[Expr<'a>; 2]>),
    If(Box<If<'a>>),
}

pub(crate) struct If<'a> {
    pub(crate) condition: Expr<'a>,
    pub(crate) then: Block<'a>,
    pub(crate) otherwise: Option<Block<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    BitOr,
    BitXor,
    BitAnd,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Join,
    Multiply,
}

impl Operator {
    /// The operators of each precedence, from the loosest to the tightest. The order is Rust's.
    pub(crate) const LEVELS: [&[(&str, Self)]; 9] = [
        &[("||", Self::Or)],
        &[("&&", Self::And)],
        &[
            ("==", Self::Equal),
            ("!=", Self::NotEqual),
            ("<", Self::Less),
            ("<=", Self::LessOrEqual),
            (">", Self::Greater),
            (">=", Self::GreaterOrEqual),
        ],
        &[("|", Self::BitOr)],
        &[("^", Self::BitXor)],
        &[("&", Self::BitAnd)],
        &[("<<", Self::ShiftLeft), (">>", Self::ShiftRight)],
        &[("+", Self::Add), ("-", Self::Subtract), ("++", Self::Join)],
        &[("*", Self::Multiply)],
    ];

    pub(crate) fn symbol(self) -> &'static str {
        Self::LEVELS
            .iter()
            .copied()
            .flatten()
            .find(|(_, it)| *it == self)
            .map_or("", |(symbol, _)| symbol)
    }

    pub(crate) fn compares(self) -> bool {
        Self::LEVELS[2].iter().any(|(_, it)| *it == self)
    }
}
