//! The binary operators, apart from `&&` and `||`.

use proofmill_circuit::gadgets::{self, Bits};
use proofmill_circuit::ring::Bit;

use super::Compiler;
use super::usage::Origin;
use crate::mistake::{Result, Span};
use crate::syntax::Expr;
use crate::syntax::Operator::{self, *};
use crate::types::{Type, Typed, Value, Wire};

fn overflow_message(operator: Operator) -> &'static str {
    match operator {
        Add => "the sum overflows",
        Subtract => "the difference is below zero",
        Multiply => "the product overflows",
        _ => "the shift loses bits",
    }
}

impl<'a> Compiler<'a> {
    pub(super) fn binary(
        &mut self,
        operator: Operator,
        operands: [Value; 2],
        span: Span,
    ) -> Result<Value> {
        match operands {
            [left, right] if operator == Join => self.join_bytes(left, right, span),
            [Value::Integer(a), Value::Integer(b)] => self.on_integers(operator, a, b, span),
            operands => {
                let [a, b] = self.unify(operands, None, span)?;
                self.check_room(6 * a.ty.bits(), span)?;
                self.spend(a.ty.bits(), span)?;
                self.on_wires(operator, &a, &b, span)
            }
        }
    }

    /// Literals have no width yet, so they are computed in 64 bits.
    fn on_integers(&mut self, operator: Operator, a: u64, b: u64, span: Span) -> Result<Value> {
        let mut boolean = |value| self.boolean(Bit::from(value).into(), Origin::NONE, span);
        let result = match operator {
            Equal => return boolean(a == b),
            NotEqual => return boolean(a != b),
            Less => return boolean(a < b),
            LessOrEqual => return boolean(a <= b),
            Greater => return boolean(a > b),
            GreaterOrEqual => return boolean(a >= b),
            BitOr => Some(a | b),
            BitXor => Some(a ^ b),
            BitAnd => Some(a & b),
            Add => a.checked_add(b),
            Subtract => a.checked_sub(b),
            Multiply => a.checked_mul(b),
            ShiftLeft => a.checked_mul(1 << b),
            ShiftRight => Some(a >> b),
            Or | And | Join => unreachable!("these operators take no numbers"),
        };
        if result.is_none() {
            self.forbid_fault(Wire::TRUE, Origin::NONE, span, overflow_message(operator))?;
        }
        Ok(Value::Integer(result.unwrap_or_default()))
    }

    fn on_wires(&mut self, operator: Operator, a: &Typed, b: &Typed, span: Span) -> Result<Value> {
        let (origin, ty) = (self.join([a.origin, b.origin]), &a.ty);
        let (gates, a, b) = (&mut self.gates, &a.wires[..], &b.wires[..]);
        let (result, overflows): (Bits, _) = match (operator, ty) {
            (_, Type::Nothing) => return span.fail("these give no value"),
            (Equal | NotEqual, _)
            | (Less | LessOrEqual | Greater | GreaterOrEqual, Type::Number(_)) => {
                let wire = match operator {
                    Equal | NotEqual => gadgets::equal(gates, a, b),
                    Less | GreaterOrEqual => gadgets::less_than(gates, a, b),
                    _ => gadgets::less_than(gates, b, a),
                };
                let is_inverted = matches!(operator, NotEqual | LessOrEqual | GreaterOrEqual);
                let wire = if is_inverted { gadgets::not(gates, wire) } else { wire };
                return self.boolean(wire, origin, span);
            }
            (BitXor, Type::Bool | Type::Number(_) | Type::Bytes(_)) => {
                (gadgets::xor_each(gates, a, b), None)
            }
            (BitAnd | BitOr, Type::Bool | Type::Number(_)) => {
                let gate = if operator == BitAnd { gadgets::and } else { gadgets::or };
                (a.iter().zip(b).map(|(&a, &b)| gate(gates, a, b)).collect(), None)
            }
            (Add | Subtract, Type::Number(_)) => {
                let (result, overflows) =
                    if operator == Add { gadgets::add } else { gadgets::subtract }(gates, a, b);
                (result, Some(overflows))
            }
            (Multiply, Type::Number(width)) => {
                let mut product = gadgets::multiply(gates, a, b);
                let overflows = gadgets::any(gates, &product.split_off(*width));
                // A product of constants makes no gates, but takes as long.
                self.spend(width * width, span)?;
                (product, Some(overflows))
            }
            (Add, Type::Bytes(_) | Type::BytesUpTo(_)) => {
                return span.fail("to join bytes, write `++`");
            }
            _ => return span.fail(format!("`{}` cannot be used on {ty}", operator.symbol())),
        };
        if let Some(overflows) = overflows {
            self.forbid_fault(overflows, origin, span, overflow_message(operator))?;
        }
        self.typed(ty.clone(), result, origin, span).map(Value::from)
    }

    /// Evaluates how far a number of this width is shifted or rotated.
    pub(super) fn shift_count(&mut self, count: &'a Expr<'a>, width: usize) -> Result<usize> {
        match self.size(count)? {
            by if by < width => Ok(by),
            _ if self.guard == Wire::FALSE => Ok(0),
            by => count
                .span
                .fail(format!("the count must be below the width of {width} bits, but it is {by}")),
        }
    }

    pub(super) fn shift(
        &mut self,
        operator: Operator,
        value: Value,
        count: &'a Expr<'a>,
        span: Span,
    ) -> Result<Value> {
        let (width, wires, origin) = match value {
            Value::Integer(number) => {
                let by = self.shift_count(count, 64)?;
                return self.on_integers(operator, number, by as u64, span);
            }
            Value::Typed(Typed { ty: Type::Number(width), wires, origin }) => {
                (width, wires, origin)
            }
            other => {
                return span.fail(format!(
                    "`{}` cannot be used on {}",
                    operator.symbol(),
                    other.type_name()
                ));
            }
        };
        let by = self.shift_count(count, width)?;
        let shifted = if operator == ShiftRight {
            gadgets::resize(&wires[by..], width)
        } else {
            let loses_bits = gadgets::any(&mut self.gates, &wires[width - by..]);
            self.forbid_fault(loses_bits, origin, span, overflow_message(operator))?;
            [&gadgets::constant(0, by)[..], &wires[..width - by]].concat()
        };
        self.typed(Type::Number(width), shifted, origin, span).map(Value::from)
    }

    fn join_bytes(&mut self, left: Value, right: Value, span: Span) -> Result<Value> {
        let (Value::Typed(left), Value::Typed(right)) = (left, right) else {
            return span.fail("`++` joins bytes; turn a number into bytes with `be` or `le`");
        };
        let (first, second) = (self.bytes_of(&left, span)?, self.bytes_of(&right, span)?);
        let shifts = if first.fixed_length().is_some() { 0 } else { first.length().len() };
        self.check_room((left.ty.bits() + right.ty.bits()) * (3 + shifts), span)?;
        let joined = first.concat(&mut self.gates, &second);
        let hides_length = [&left, &right].iter().any(|side| matches!(side.ty, Type::BytesUpTo(_)));
        let origin = self.join([left.origin, right.origin]);
        self.bytes_value(&joined, hides_length, origin, span).map(Value::from)
    }
}
