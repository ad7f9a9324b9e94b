use proofmill_circuit::PortKind;
use proofmill_circuit::gadgets;

use super::usage::Origin;
use super::{Check, Compiler, MAX_OUTPUTS, NamedPort, OPERATIONS_PER_STEP, Source};
use crate::mistake::{Result, Span};
use crate::syntax::{Block, Expr, ExprKind, Name, Operator, Range, Statement, TypeSyntax};
use crate::types::{Type, Typed, Value, Wire};

const FAILED_ASSERT: &str = "the assertion fails";

impl<'a> Compiler<'a> {
    pub(super) fn statement(&mut self, statement: &'a Statement<'a>) -> Result<()> {
        match statement {
            Statement::Input { name, ty, is_public } => self.input(*name, ty, *is_public),
            Statement::Define { name, ty, value, is_public } => {
                self.define(*name, ty.as_deref(), value, *is_public)
            }
            Statement::Assign(name, value) => self.assign(*name, value),
            Statement::Assert(condition) => self.assert(condition),
            Statement::For(name, range, body) => self.repeat(*name, range, body),
            Statement::Expr(expr) => {
                let value = self.expression(expr, None)?;
                check_no_value(&value, expr.span)
            }
        }
    }

    /// Runs a block, and returns its value.
    pub(super) fn block(&mut self, block: &'a Block<'a>, hint: Option<&Type>) -> Result<Value> {
        self.enter(block.span)?;
        self.variables.open_block();
        let (statements, result) = match block.statements.split_last() {
            Some((Statement::Expr(result), statements)) => (statements, Some(result)),
            _ => (&block.statements[..], None),
        };
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        let value =
            result.map_or_else(|| Ok(Value::nothing()), |result| self.expression(result, hint))?;
        self.variables.close_block();
        self.nesting -= 1;
        Ok(value)
    }

    fn add_port(&mut self, name: Name<'a>, value: Typed, kind: PortKind) -> Result<()> {
        let ty = value.ty.clone();
        if kind != PortKind::Secret {
            if let Type::BytesUpTo(_) = ty.innermost() {
                return name
                    .span
                    .fail(format!("a public value cannot have a hidden length, as {ty} does"));
            }
            self.public_bits += ty.bits();
            if self.public_bits > MAX_OUTPUTS {
                return name.span.exceed("the public values exceed the limit of 32 KiB");
            }
        }
        if ty.bits() == 0 && (kind != PortKind::Secret || ty == Type::Nothing) {
            return name.span.fail(format!("`{}` is empty", name.text));
        }
        self.ports.push(NamedPort { name: name.text.into(), ty, kind });
        self.variables.define(
            name.text,
            value.into(),
            Some("an input or a public value"),
            self.guard,
        );
        Ok(())
    }

    fn input(&mut self, name: Name<'a>, ty: &'a TypeSyntax<'a>, is_public: bool) -> Result<()> {
        let (ty, origin) = (self.resolve_type(ty)?, self.usage.input());
        self.check_room(4 * ty.bits(), name.span)?;
        let wires = self.gates.input(ty.bits());
        let value = self.typed(ty, wires, origin, name.span)?;
        self.inputs.push((name, origin));
        self.sources.push(Source::Port(self.ports.len()));
        self.add_port(
            name,
            value.clone(),
            if is_public { PortKind::Public } else { PortKind::Secret },
        )?;

        // Each hidden length is constrained here, once. Every gadget then keeps it right.
        let item = value.ty.innermost();
        if let Type::BytesUpTo(1..) = item {
            for wires in value.wires.chunks(item.bits()) {
                self.check_room(4 * item.bits(), name.span)?;
                let bytes = Typed { ty: item.clone(), wires: wires.into(), origin }.bytes();
                for violation in
                    bytes.map(|bytes| bytes.violations(&mut self.gates)).unwrap_or_default()
                {
                    self.forbid(
                        violation,
                        Origin::NONE,
                        Check { span: name.span, failure: "the length is wrong" },
                    )?;
                }
            }
        }
        Ok(())
    }

    fn define(
        &mut self,
        name: Name<'a>,
        ty: Option<&'a TypeSyntax<'a>>,
        expr: &'a Expr<'a>,
        is_public: bool,
    ) -> Result<()> {
        let value = match ty.map(|ty| self.resolve_type(ty)).transpose()? {
            Some(ty) => self.expression_of(expr, &ty)?.into(),
            None => self.expression(expr, None)?,
        };
        if value.ty() == Some(&Type::Nothing) {
            return expr.span.fail("this gives no value");
        }
        if !is_public {
            let hides_another = self.variables.would_hide_an_outer_one(name.text);
            self.define_local(name, value, None)?;
            self.variables.watch(name, hides_another);
            return Ok(());
        }
        let value = self.settle(value, None, expr.span)?;
        self.spend(value.ty.bits(), name.span)?;
        self.usage.mark_used(value.origin);
        self.computed.extend(&value.wires[..]);
        self.add_port(name, value, PortKind::Computed)
    }

    pub(super) fn define_local(
        &mut self,
        name: Name<'a>,
        value: Value,
        fixed_as: Option<&'static str>,
    ) -> Result<()> {
        self.check_not_a_port(name)?;
        self.spend(OPERATIONS_PER_STEP, name.span)?;
        self.variables.define(name.text, value, fixed_as, self.guard);
        Ok(())
    }

    fn assign(&mut self, Name { text, span }: Name<'a>, expr: &'a Expr<'a>) -> Result<()> {
        let function_depth = self.variables.function_depth;
        let Some(variable) = self.variables.get(text) else {
            return span.fail(format!("`{text}` is not defined; make it with `let`"));
        };
        if let Some(what) = variable
            .fixed_as
            .or((variable.depth < function_depth).then_some("outside this function"))
        {
            return span.fail(format!("`{text}` cannot be assigned, because it is {what}"));
        }
        let (made_under, ty) = (variable.guard, variable.value.ty().cloned());
        let new = self.expression(expr, ty.as_ref())?;
        // The expression may have assigned the variable too.
        let old =
            self.variables.get(text).map_or_else(Value::nothing, |variable| variable.value.clone());
        let new = match (old.ty(), new) {
            (Some(ty), new) => self.convert(new, ty, expr.span)?.into(),
            (None, new) if matches!(new.ty(), None | Some(Type::Number(_))) => new,
            (None, new) => {
                return expr.span.fail(format!("expected a number, found {}", new.type_name()));
            }
        };
        let untyped = if let Value::Integer(number) = old { Some(number) } else { None };
        let value = match self.guard {
            guard if guard == made_under && guard != Wire::FALSE => new,
            guard => self.choose(guard, self.guard_origin, [new, old], None, expr.span)?,
        };
        // The old value lives on even if no run reaches this assignment, so it must fit the variable's new type.
        if let (Some(number), Some(ty)) = (untyped, value.ty())
            && made_under != Wire::FALSE
            && number.unbounded_shr(ty.bits() as u32) != 0
        {
            return span.fail(format!("this makes `{text}` a {ty}, which cannot hold its value {number}; give its `let` a type"));
        }
        self.variables.get(text).into_iter().for_each(|variable| variable.value = value.clone());
        Ok(())
    }

    fn assert(&mut self, condition: &'a Expr<'a>) -> Result<()> {
        let holds = match &condition.kind {
            // Asserting each side in turn means the same, and lets each `contains` be a cheap one.
            ExprKind::Chain(first, rest) if rest[0].0 == Operator::And => {
                self.enter(condition.span)?;
                [&**first]
                    .into_iter()
                    .chain(rest.iter().map(|(_, side)| side))
                    .try_for_each(|side| self.assert(side))?;
                self.nesting -= 1;
                return Ok(());
            }
            ExprKind::Call(name, arguments)
                if name.text == "contains" && self.is_built_in(name.text) =>
            {
                self.asserted_contains(**name, arguments, condition.span)?
            }
            _ => self.expression_of(condition, &Type::Bool)?,
        };
        let fails = gadgets::not(&mut self.gates, holds.wires[0]);
        if self.guard != Wire::FALSE {
            self.usage.mark_used(holds.origin);
            self.usage.mark_used(self.guard_origin);
        }
        self.forbid(fails, holds.origin, Check { span: condition.span, failure: FAILED_ASSERT })
    }

    fn repeat(&mut self, name: Name<'a>, range: &'a Range<'a>, body: &'a Block<'a>) -> Result<()> {
        let (numbers, ty) = self.range(range, 0)?;
        let turns =
            usize::try_from(numbers.end.saturating_sub(numbers.start)).unwrap_or(usize::MAX);
        self.check_room(turns.saturating_mul(OPERATIONS_PER_STEP), name.span.to(body.span))?;
        for number in numbers {
            let counter = Value::Integer(number as u64);
            let counter = match &ty {
                Some(ty) => self.convert(counter, ty, name.span)?.into(),
                None => counter,
            };
            self.variables.open_block();
            self.define_local(name, counter, Some("a loop's counter"))?;
            check_no_value(&self.block(body, None)?, body.span)?;
            self.variables.close_block();
        }
        Ok(())
    }
}

fn check_no_value(value: &Value, span: Span) -> Result<()> {
    match value.ty() {
        Some(Type::Nothing) => Ok(()),
        Some(Type::Bool) => {
            span.fail("nothing uses this value; to require it, write `assert` before it")
        }
        _ => span.fail("nothing uses this value; give it a name with `let` or `public`"),
    }
}
