use super::{Parser, literals};
use crate::lexer::{Kind, Token};
use crate::mistake::{Result, Span};
use crate::syntax::{Block, Expr, ExprKind, If, Operator, Range, Statement};

impl<'a> Parser<'a, '_> {
    pub(super) fn expression(&mut self) -> Result<Expr<'a>> {
        self.chain(0)
    }

    /// An expression where a statement starts. As in Rust, an `if` there ends at its closing brace.
    pub(super) fn statement_expression(&mut self) -> Result<Expr<'a>> {
        if self.next_text() == "if" { self.primary() } else { self.expression() }
    }

    fn finish(&self, start: Span, kind: ExprKind<'a>) -> Expr<'a> {
        Expr { kind, span: start.to(self.last) }
    }

    /// Parses operands that are joined by the operators of this level, or of tighter ones.
    fn chain(&mut self, level: usize) -> Result<Expr<'a>> {
        let Some(operators) = Operator::LEVELS.get(level) else { return self.cast() };
        let (first, mut rest) = (self.chain(level + 1)?, Vec::new());
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.take(symbol)) {
            if operator.compares() && !rest.is_empty() {
                return self.last.fail("comparisons cannot be chained; join them with `&&`");
            }
            rest.push((operator, self.chain(level + 1)?));
        }
        Ok(if rest.is_empty() {
            first
        } else {
            self.finish(first.span, ExprKind::Chain(first.into(), rest.into()))
        })
    }

    fn cast(&mut self) -> Result<Expr<'a>> {
        let (mut value, depth) = (self.unary()?, self.depth);
        while self.take("as") {
            self.deeper()?;
            let Some(width) = self.number_type() else {
                return self.unexpected("u8, u16, u32 or u64");
            };
            value = self.finish(value.span, ExprKind::Cast(value.into(), width));
        }
        self.depth = depth;
        Ok(value)
    }

    fn unary(&mut self) -> Result<Expr<'a>> {
        if !self.take("!") {
            return self.postfix();
        }
        let (start, operand) = (self.last, self.nested(Self::unary)?);
        Ok(self.finish(start, ExprKind::Not(operand.into())))
    }

    fn postfix(&mut self) -> Result<Expr<'a>> {
        let (mut value, depth) = (self.primary()?, self.depth);
        while ["[", "."].contains(&self.next_text()) {
            let start = value.span;
            let is_index = self.take("[");
            self.deeper()?;
            let kind = if is_index { self.index(value)? } else { self.method(value)? };
            value = self.finish(start, kind);
        }
        self.depth = depth;
        Ok(value)
    }

    fn index(&mut self, list: Expr<'a>) -> Result<ExprKind<'a>> {
        let is_range = |parser: &Self| parser.next_text().starts_with("..");
        let start = (!is_range(self)).then(|| self.expression()).transpose()?;
        let kind = match start {
            Some(index) if !is_range(self) => ExprKind::Index([list, index].into()),
            start => ExprKind::Slice(list.into(), self.range_from(start, "]")?.into()),
        };
        self.expect("]").map(|()| kind)
    }

    /// `a.f(b)` is another way to write `f(a, b)`.
    fn method(&mut self, receiver: Expr<'a>) -> Result<ExprKind<'a>> {
        self.expect(".")?;
        let name = self.name()?;
        self.expect("(")?;
        let arguments = [receiver].into_iter().chain(self.list(")", Self::expression)?);
        Ok(ExprKind::Call(name.into(), arguments.collect()))
    }

    /// Parses a range from its dots on. The range has no end if `close` follows the dots.
    pub(super) fn range_from(&mut self, start: Option<Expr<'a>>, close: &str) -> Result<Range<'a>> {
        let includes_end = self.take("..=");
        if !includes_end {
            self.expect("..")?;
        }
        let has_end = includes_end || close.is_empty() || self.next_text() != close;
        Ok(Range { start, end: has_end.then(|| self.expression()).transpose()?, includes_end })
    }

    fn primary(&mut self) -> Result<Expr<'a>> {
        let (Token { kind, span }, text) = (self.tokens[0], self.next_text());
        if kind == Kind::Name {
            let name = self.name()?;
            if !self.take("(") {
                return Ok(self.finish(span, ExprKind::Variable(text)));
            }
            let arguments = self.nested(|parser| parser.list(")", Self::expression))?;
            return Ok(self.finish(span, ExprKind::Call(name.into(), arguments.into())));
        }
        let is_literal = matches!(kind, Kind::Number | Kind::Text | Kind::Hex);
        if !is_literal && !["true", "false", "(", "[", "if"].contains(&text) {
            return self.unexpected("a value");
        }
        self.advance();
        let kind = match (kind, text) {
            (Kind::Number, _) => ExprKind::Integer(literals::number(text, span)?),
            (Kind::Text, _) => ExprKind::Bytes(literals::text(text, span)?.into()),
            (Kind::Hex, _) => ExprKind::Bytes(literals::hex(text, span)?.into()),
            (_, "(") => {
                let inner = self.nested(Self::expression)?;
                self.expect(")")?;
                inner.kind
            }
            (_, "[") => self.nested(Self::array)?,
            (_, "if") => self.conditional()?,
            _ => ExprKind::Bool(text == "true"),
        };
        Ok(self.finish(span, kind))
    }

    fn array(&mut self) -> Result<ExprKind<'a>> {
        let first = self.expression()?;
        if self.take(";") {
            let count = self.expression()?;
            return self.expect("]").map(|()| ExprKind::Repeat([first, count].into()));
        }
        if !self.take(",") && self.next_text() != "]" {
            return self.unexpected("`,`, `;` or `]`");
        }
        Ok(ExprKind::Array([first].into_iter().chain(self.list("]", Self::expression)?).collect()))
    }

    fn conditional(&mut self) -> Result<ExprKind<'a>> {
        let (condition, then) = (self.nested(Self::expression)?, self.block()?);
        let otherwise = match self.take("else") {
            true if self.next_text() == "if" => {
                let next = self.nested(Self::primary)?;
                Some(Block { span: next.span, statements: [Statement::Expr(next)].into() })
            }
            true => Some(self.block()?),
            false => None,
        };
        Ok(ExprKind::If(If { condition, then, otherwise }.into()))
    }
}
