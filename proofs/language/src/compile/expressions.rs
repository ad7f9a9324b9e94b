use proofmill_circuit::gadgets::{self, Bits, Bytes};
use proofmill_circuit::ring::Bit;

use super::usage::Origin;
use super::{Compiler, OPERATIONS_PER_STEP};
use crate::mistake::{Result, Span};
use crate::syntax::{Expr, ExprKind, If, Operator};
use crate::types::{Type, Typed, Value, Wire};

/// Bounds the compiler's own recursion. Each level of a file's nesting takes only a few of these.
const MAX_NESTING: usize = 320;

impl<'a> Compiler<'a> {
    /// Counts one more step, and one more level of nesting. The caller leaves that level again.
    pub(super) fn enter(&mut self, span: Span) -> Result<()> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return span
                .exceed("the nesting of expressions, blocks and calls together exceeds its limit");
        }
        self.spend(OPERATIONS_PER_STEP, span)
    }

    /// `hint` is the type that the surroundings expect. It only matters to literals that have no other source of one.
    pub(super) fn expression(&mut self, expr: &'a Expr<'a>, hint: Option<&Type>) -> Result<Value> {
        let span = expr.span;
        self.enter(span)?;
        let value = match &expr.kind {
            ExprKind::Bool(value) => self.boolean(Bit::from(*value).into(), Origin::NONE, span),
            ExprKind::Integer(value) => Ok(Value::Integer(*value)),
            ExprKind::Bytes(bytes) => self.constant_bytes(bytes, span),
            ExprKind::Variable(name) => self.variable(name, span),
            ExprKind::Not(operand) => self.not(operand, hint),
            ExprKind::Chain(first, rest) => self.chain(first, rest, hint),
            ExprKind::Cast(operand, width) => self.cast(operand, *width, span),
            ExprKind::Index(parts) => self.index(&parts[0], &parts[1]),
            ExprKind::Slice(list, range) => self.slice(list, range, span),
            ExprKind::Call(name, arguments) => self.call(**name, arguments, hint, span),
            ExprKind::Array(items) => self.array(items, hint, span),
            ExprKind::Repeat(parts) => self.repeated(&parts[0], &parts[1], hint, span),
            ExprKind::If(conditional) => self.conditional(conditional, hint, span),
        };
        self.nesting -= 1;
        value
    }

    pub(super) fn boolean(&mut self, wire: Wire, origin: Origin, span: Span) -> Result<Value> {
        self.typed(Type::Bool, [wire], origin, span).map(Value::from)
    }

    fn constant_bytes(&mut self, bytes: &[u8], span: Span) -> Result<Value> {
        self.check_room(16 * bytes.len(), span)?;
        self.bytes_value(&Bytes::constant(bytes), false, Origin::NONE, span).map(Value::from)
    }

    pub(super) fn variable(&mut self, name: &str, span: Span) -> Result<Value> {
        match self.variables.read(name) {
            Some((_, true)) if !self.call_stack.is_empty() && self.made_twice.contains(name) => {
                span.fail(format!("more than one `let` outside this function makes `{name}`; give them different names"))
            }
            Some((value, _)) => Ok(value),
            None if self.port_names.contains(name) => {
                span.fail(format!("`{name}` is used before its own line"))
            }
            None => span.fail(format!("`{name}` is not defined")),
        }
    }

    fn not(&mut self, operand: &'a Expr<'a>, hint: Option<&Type>) -> Result<Value> {
        let value = self.expression(operand, hint)?;
        let Typed { ty, wires, origin } = self.settle(value, hint, operand.span)?;
        if !matches!(ty, Type::Bool | Type::Number(_)) {
            return operand.span.fail(format!("`!` needs a bool or a number, found {ty}"));
        }
        let inverted: Bits =
            wires.iter().map(|&wire| gadgets::not(&mut self.gates, wire)).collect();
        self.typed(ty, inverted, origin, operand.span).map(Value::from)
    }

    fn cast(&mut self, operand: &'a Expr<'a>, width: usize, span: Span) -> Result<Value> {
        // As in Rust, `!0 as u64` inverts 64 bits.
        let hint = matches!(operand.kind, ExprKind::Not(_)).then_some(Type::Number(width));
        let value = self.expression(operand, hint.as_ref())?;
        let Typed { ty, wires, origin } =
            self.settle(value, Some(&Type::Number(64)), operand.span)?;
        if !matches!(ty, Type::Bool | Type::Number(_)) {
            return operand.span.fail(format!(
                "`as` needs a bool or a number, found {ty}; for bytes, use from_be or from_le"
            ));
        }
        if wires.len() > width {
            let loses_bits = gadgets::any(&mut self.gates, &wires[width..]);
            self.forbid_fault(loses_bits, origin, span, "`as` loses bits")?;
        }
        self.typed(Type::Number(width), gadgets::resize(&wires, width), origin, span)
            .map(Value::from)
    }

    fn chain(
        &mut self,
        first: &'a Expr<'a>,
        rest: &'a [(Operator, Expr<'a>)],
        hint: Option<&Type>,
    ) -> Result<Value> {
        let hint = hint.filter(|ty| matches!(ty, Type::Number(_)) && !rest[0].0.compares());
        let mut left = self.expression(first, hint)?;
        for (operator, operand) in rest {
            let span = first.span.to(operand.span);
            left = match operator {
                Operator::And | Operator::Or => {
                    let left = self.convert(left, &Type::Bool, first.span)?;
                    self.short_circuit(*operator, &left, operand, span)?
                }
                Operator::ShiftLeft | Operator::ShiftRight => {
                    self.shift(*operator, left, operand, span)?
                }
                _ => {
                    let right_hint = left.ty().filter(|_| *operator != Operator::Join).or(hint);
                    let right = self.expression(operand, right_hint)?;
                    self.binary(*operator, [left, right], span)?
                }
            };
        }
        Ok(left)
    }

    /// `&&` and `||`, whose right side is reached only if the left side does not decide.
    fn short_circuit(
        &mut self,
        operator: Operator,
        left: &Typed,
        right: &'a Expr<'a>,
        span: Span,
    ) -> Result<Value> {
        let (is_and, wire) = (operator == Operator::And, left.wires[0]);
        let goes_on = if is_and { wire } else { gadgets::not(&mut self.gates, wire) };
        let value = self.under(goes_on, left.origin, span, |this| this.expression(right, None))?;
        let right = self.convert(value, &Type::Bool, right.span)?;
        let result =
            if is_and { gadgets::and } else { gadgets::or }(&mut self.gates, wire, right.wires[0]);
        let origin = self.join([left.origin, right.origin]);
        self.boolean(result, origin, span)
    }

    fn conditional(
        &mut self,
        If { condition, then, otherwise }: &'a If<'a>,
        hint: Option<&Type>,
        span: Span,
    ) -> Result<Value> {
        let Typed { wires, origin, .. } = self.expression_of(condition, &Type::Bool)?;
        let first = self.under(wires[0], origin, span, |this| this.block(then, hint))?;
        let Some(otherwise) = otherwise else {
            let has_no_value = first.ty() == Some(&Type::Nothing);
            return if has_no_value {
                Ok(first)
            } else {
                span.fail("an `if` that gives a value needs an `else`")
            };
        };
        let is_false = gadgets::not(&mut self.gates, wires[0]);
        let second =
            self.under(is_false, origin, span, |this| this.block(otherwise, hint.or(first.ty())))?;
        self.choose(wires[0], origin, [first, second], hint, span)
    }
}
