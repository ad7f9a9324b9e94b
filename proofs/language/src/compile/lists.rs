//! Arrays, and the indices and slices of arrays and of bytes.

use proofmill_circuit::gadgets::{self, Bits};

use super::Compiler;
use super::conversions::array_of;
use crate::mistake::{Result, Span};
use crate::syntax::{Expr, Range};
use crate::types::{Type, Typed, Value, Wire};

fn item_hint(hint: Option<&Type>) -> Option<&Type> {
    if let Some(Type::Array(item, _)) = hint { Some(item) } else { None }
}

impl<'a> Compiler<'a> {
    pub(super) fn array(
        &mut self,
        items: &'a [Expr<'a>],
        hint: Option<&Type>,
        span: Span,
    ) -> Result<Value> {
        let values = items
            .iter()
            .map(|item| self.expression(item, item_hint(hint)))
            .collect::<Result<Vec<_>>>()?;
        let roomy = item_hint(hint).filter(|ty| matches!(ty, Type::BytesUpTo(_)));
        let number = item_hint(hint).filter(|ty| matches!(ty, Type::Number(_)));
        let item =
            roomy.or(values.iter().find_map(Value::ty)).or(number).unwrap_or(&Type::U32).clone();
        let ty = array_of(item.clone(), items.len(), span)?;
        self.check_room(2 * ty.bits(), span)?;

        let (mut wires, mut origins) = (Bits::new(), Vec::new());
        for (value, expr) in values.into_iter().zip(items) {
            let value = self.convert(value, &item, expr.span)?;
            wires.extend(&value.wires[..]);
            origins.push(value.origin);
        }
        let origin = self.join(origins);
        self.typed(ty, wires, origin, span).map(Value::from)
    }

    pub(super) fn repeated(
        &mut self,
        item: &'a Expr<'a>,
        count: &'a Expr<'a>,
        hint: Option<&Type>,
        span: Span,
    ) -> Result<Value> {
        let value = self.expression(item, item_hint(hint))?;
        let (value, count) = (self.settle(value, item_hint(hint), item.span)?, self.size(count)?);
        let ty = array_of(value.ty, count, span)?;
        self.check_room(ty.bits().saturating_mul(4), span)?;
        self.typed(ty, value.wires.repeat(count), value.origin, span).map(Value::from)
    }

    /// Evaluates an array or bytes. Also returns the type of its items, and how many it has room for.
    pub(super) fn list(&mut self, expr: &'a Expr<'a>) -> Result<(Typed, Type, usize)> {
        let value = self.expression(expr, None)?;
        let list = self.settle(value, Some(&Type::Number(64)), expr.span)?;
        let (item, count) = match &list.ty {
            Type::Bytes(count) | Type::BytesUpTo(count) => (Type::Number(8), *count),
            Type::Array(item, count) => (Type::clone(item), *count),
            other => return expr.span.fail(format!("expected bytes or an array, found {other}")),
        };
        Ok((list, item, count))
    }

    /// Evaluates a number that may have any width.
    pub(super) fn any_number(&mut self, expr: &'a Expr<'a>) -> Result<Typed> {
        let value = self.expression(expr, None)?;
        match self.settle(value, Some(&Type::Number(64)), expr.span)? {
            number @ Typed { ty: Type::Number(_), .. } => Ok(number),
            other => expr.span.fail(format!("expected a number, found {}", other.ty)),
        }
    }

    pub(super) fn index(&mut self, list: &'a Expr<'a>, index: &'a Expr<'a>) -> Result<Value> {
        let ((list, item, count), span) = (self.list(list)?, index.span);
        let (index, item_bits) = (self.any_number(index)?, item.bits());
        let (items, hidden_length) = list.wires.split_at(count * item_bits);
        let origin = self.join([list.origin, index.origin]);

        let is_hidden = matches!(list.ty, Type::BytesUpTo(_));
        let length = if is_hidden {
            gadgets::resize(hidden_length, 64)
        } else {
            gadgets::constant(count as u64, 64)
        };
        let known = gadgets::to_constant(&index.wires).map(|at| at.min(count as u64) as usize);
        let is_outside = match known {
            Some(at) if at == count => Wire::TRUE,
            Some(_) if !is_hidden => Wire::FALSE,
            _ => {
                let width = index.wires.len().max(gadgets::width_for(count));
                let is_inside = gadgets::less_than(
                    &mut self.gates,
                    &gadgets::resize(&index.wires, width),
                    &length[..width],
                );
                gadgets::not(&mut self.gates, is_inside)
            }
        };
        // Only a hidden length makes this check say something about the list.
        self.forbid_fault(
            is_outside,
            if is_hidden { origin } else { index.origin },
            span,
            "the index is out of range",
        )?;

        let wires = match known {
            Some(at) => gadgets::resize(&items[at * item_bits..], item_bits),
            None => {
                self.spend(items.len(), span)?;
                self.check_room(4 * items.len() + item_bits, span)?;
                gadgets::window(&mut self.gates, items, item_bits, &index.wires, 1)
            }
        };
        self.typed(item, wires, origin, span).map(Value::from)
    }

    /// Evaluates a range of constants. Also returns the type of its bounds, if they have one.
    pub(super) fn range(
        &mut self,
        range: &'a Range<'a>,
        default_end: usize,
    ) -> Result<(std::ops::Range<u128>, Option<Type>)> {
        let mut bound = |bound: &'a Option<Expr<'a>>, default| {
            bound.as_ref().map_or(Ok((default, None)), |it| self.constant(it))
        };
        let ((start, start_type), (end, end_type)) =
            (bound(&range.start, 0)?, bound(&range.end, default_end as u64)?);
        Ok((
            start.into()..u128::from(end) + u128::from(range.includes_end),
            end_type.or(start_type),
        ))
    }

    pub(super) fn slice(
        &mut self,
        list: &'a Expr<'a>,
        range: &'a Range<'a>,
        span: Span,
    ) -> Result<Value> {
        let (list, item, count) = self.list(list)?;
        let (std::ops::Range { start, end }, _) = self.range(range, count)?;
        let length = usize::try_from(end.saturating_sub(start)).unwrap_or(usize::MAX);
        let ty = match list.ty {
            Type::Bytes(_) => Type::Bytes(length),
            Type::Array(item, _) => Type::Array(item, length),
            other => {
                return span
                    .fail(format!("{other} cannot be sliced, because its length is hidden"));
            }
        };
        if start > end || end > count as u128 {
            self.forbid_fault(Wire::TRUE, list.origin, span, "the slice is out of range")?;
            return self.zeros(ty, list.origin, span).map(Value::from);
        }
        let wires = &list.wires[start as usize * item.bits()..end as usize * item.bits()];
        self.typed(ty, wires, list.origin, span).map(Value::from)
    }
}
