//! Giving values their types.

use proofmill_circuit::gadgets::{self, Bytes};

use super::Compiler;
use super::usage::Origin;
use crate::mistake::{Result, Span};
use crate::parser::MAX_DEPTH;
use crate::syntax::{Expr, TypeKind, TypeSyntax};
use crate::types::{Type, Typed, Value, Wire};

impl<'a> Compiler<'a> {
    pub(super) fn resolve_type(&mut self, syntax: &'a TypeSyntax<'a>) -> Result<Type> {
        self.enter(syntax.span)?;
        let ty = match &syntax.kind {
            TypeKind::Bool => Type::Bool,
            TypeKind::Number(width) => Type::Number(*width),
            TypeKind::Bytes(length) => Type::Bytes(self.size(length)?),
            TypeKind::BytesUpTo(capacity) => Type::BytesUpTo(self.size(capacity)?),
            TypeKind::Array(item, count) => {
                array_of(self.resolve_type(item)?, self.size(count)?, syntax.span)?
            }
        };
        self.nesting -= 1;
        self.check_room(ty.bits(), syntax.span).map(|()| ty)
    }

    /// Evaluates a number that must be known while the circuit is built. Also returns its type, if it has one.
    pub(super) fn constant(&mut self, expr: &'a Expr<'a>) -> Result<(u64, Option<Type>)> {
        let value = self.expression(expr, None)?;
        if let Value::Typed(typed) = &value {
            self.usage.mark_used(typed.origin);
        }
        match (value.constant(), value.ty()) {
            (Some(number), ty) => Ok((number, ty.cloned())),
            (None, Some(Type::Number(_))) => {
                expr.span.fail("this must be a constant, so it cannot depend on an input")
            }
            (None, _) => expr.span.fail(format!("expected a number, found {}", value.type_name())),
        }
    }

    pub(super) fn size(&mut self, expr: &'a Expr<'a>) -> Result<usize> {
        Ok(self.constant(expr)?.0.try_into().unwrap_or(usize::MAX))
    }

    pub(super) fn expression_of(&mut self, expr: &'a Expr<'a>, ty: &Type) -> Result<Typed> {
        let value = self.expression(expr, Some(ty))?;
        self.convert(value, ty, expr.span)
    }

    /// Gives a literal its type, or gives bytes more room. Any other value must have the type already.
    pub(super) fn convert(&mut self, value: Value, ty: &Type, span: Span) -> Result<Typed> {
        match (value, ty) {
            (Value::Typed(typed), _) if typed.ty == *ty => Ok(typed),
            (Value::Integer(number), &Type::Number(width)) => {
                if number.unbounded_shr(width as u32) != 0 && self.guard != Wire::FALSE {
                    return span.fail(format!("{number} does not fit in {ty}"));
                }
                self.typed(ty.clone(), gadgets::constant(number, width), Origin::NONE, span)
            }
            (Value::Typed(typed), &Type::BytesUpTo(capacity))
                if typed.ty.capacity().is_some_and(|own| own <= capacity) =>
            {
                self.check_room(ty.bits().saturating_mul(4), span)?;
                let roomy = self.bytes_of(&typed, span)?.with_capacity(capacity);
                self.bytes_value(&roomy, true, typed.origin, span)
            }
            (value, _) => {
                let is_number =
                    matches!((value.ty(), ty), (Some(Type::Number(_)), Type::Number(_)));
                let advice = if is_number { "; convert it with `as`" } else { "" };
                span.fail(format!("expected {ty}, found {}{advice}", value.type_name()))
            }
        }
    }

    /// Gives a literal the hinted type if that is a number, and otherwise `u32`.
    pub(super) fn settle(
        &mut self,
        value: Value,
        hint: Option<&Type>,
        span: Span,
    ) -> Result<Typed> {
        match value {
            Value::Typed(typed) => Ok(typed),
            integer => self.convert(
                integer,
                hint.filter(|ty| matches!(ty, Type::Number(_))).unwrap_or(&Type::U32),
                span,
            ),
        }
    }

    /// Brings two values to one type.
    pub(super) fn unify(
        &mut self,
        [a, b]: [Value; 2],
        hint: Option<&Type>,
        span: Span,
    ) -> Result<[Typed; 2]> {
        let ty = match (a.ty(), b.ty()) {
            (None, None) => return Ok([self.settle(a, hint, span)?, self.settle(b, hint, span)?]),
            (Some(a), Some(b)) if a == b => a.clone(),
            (Some(ty @ Type::Number(_)), None) | (None, Some(ty @ Type::Number(_))) => ty.clone(),
            (Some(Type::BytesUpTo(one)), Some(Type::Bytes(other) | Type::BytesUpTo(other)))
            | (Some(Type::Bytes(one)), Some(Type::BytesUpTo(other))) => {
                Type::BytesUpTo(*one.max(other))
            }
            (Some(Type::Bytes(_)), Some(Type::Bytes(_)))
                if matches!(hint, Some(Type::BytesUpTo(_))) =>
            {
                hint.cloned().unwrap_or(Type::Nothing)
            }
            _ => {
                let advice = match (a.ty(), b.ty()) {
                    (Some(Type::Number(_)), Some(Type::Number(_))) => "; convert one with `as`",
                    (Some(ty), None) | (None, Some(ty)) if ty.capacity().is_some() => {
                        "; write bytes as hex\"00ff\""
                    }
                    _ => "",
                };
                return span.fail(format!(
                    "both sides need one type, but they are {} and {}{advice}",
                    a.type_name(),
                    b.type_name()
                ));
            }
        };
        Ok([self.convert(a, &ty, span)?, self.convert(b, &ty, span)?])
    }

    /// The first value if the condition holds, and otherwise the second.
    pub(super) fn choose(
        &mut self,
        condition: Wire,
        origin: Origin,
        values: [Value; 2],
        hint: Option<&Type>,
        span: Span,
    ) -> Result<Value> {
        if let ([Value::Integer(a), Value::Integer(b)], Some(_), Origin::NONE) =
            (&values, condition.as_constant(), origin)
        {
            return Ok(Value::Integer(if condition == Wire::TRUE { *a } else { *b }));
        }
        let [a, b] = self.unify(values, hint, span)?;
        self.check_room(4 * a.ty.bits(), span)?;
        let wires = gadgets::select(&mut self.gates, condition, &a.wires, &b.wires);
        let origin = self.join([origin, a.origin, b.origin]);
        self.typed(a.ty, wires, origin, span).map(Value::from)
    }

    pub(super) fn join(&mut self, origins: impl IntoIterator<Item = Origin>) -> Origin {
        origins.into_iter().fold(Origin::NONE, |all, origin| self.usage.join(all, origin))
    }

    /// Copies a value's bytes for a gadget, and counts the gadget's reading of them.
    pub(super) fn bytes_of(&mut self, value: &Typed, span: Span) -> Result<Bytes> {
        self.spend(value.ty.bits(), span)?;
        let advice =
            if value.ty.holds_numbers() { "; turn it into bytes with `be` or `le`" } else { "" };
        value
            .bytes()
            .map_or_else(|| span.fail(format!("expected bytes, found {}{advice}", value.ty)), Ok)
    }

    pub(super) fn bytes_value(
        &mut self,
        bytes: &Bytes,
        hides_length: bool,
        origin: Origin,
        span: Span,
    ) -> Result<Typed> {
        match hides_length {
            true => self.typed(
                Type::BytesUpTo(bytes.capacity()),
                [bytes.bits(), bytes.length()].concat(),
                origin,
                span,
            ),
            false => self.typed(Type::Bytes(bytes.capacity()), bytes.bits(), origin, span),
        }
    }
}

pub(super) fn array_of(item: Type, count: usize, span: Span) -> Result<Type> {
    if item.bits() == 0 {
        return span.fail(format!("an array cannot hold {item}, which is empty"));
    }
    if item.depth() == MAX_DEPTH {
        return span.exceed(format!("the nesting exceeds the limit of {MAX_DEPTH} levels"));
    }
    Ok(Type::Array(item.into(), count))
}
