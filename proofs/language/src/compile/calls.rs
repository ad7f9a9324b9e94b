//! Calls of the user's own functions. Each call is unrolled in place.

use super::Compiler;
use super::usage::Origin;
use crate::mistake::{Result, Span};
use crate::parser::MAX_DEPTH;
use crate::syntax::{Expr, Function, Name, Statement};
use crate::types::{Type, Typed, Value, Wire};

pub(super) fn check_count(name: Name, wanted: usize, found: usize) -> Result<()> {
    if found != wanted {
        let plural = if wanted == 1 { "" } else { "s" };
        return name
            .span
            .fail(format!("`{}` takes {wanted} argument{plural}, got {found}", name.text));
    }
    Ok(())
}

impl<'a> Compiler<'a> {
    /// Whether a call of this name would be to a built-in function. A user's own names come first.
    pub(super) fn is_built_in(&mut self, name: &str) -> bool {
        self.variables.get(name).is_none() && !self.functions.contains_key(name)
    }

    /// Finds the user's function of this name. `None` means that the name is left to the built-in functions.
    pub(super) fn own_function(
        &mut self,
        Name { text, span }: Name,
    ) -> Result<Option<&'a Function<'a>>> {
        if self.variables.get(text).is_some() {
            return span.fail(format!("`{text}` is a value here, so it cannot be called"));
        }
        Ok(self.functions.get(text).copied())
    }

    pub(super) fn call(
        &mut self,
        name: Name<'a>,
        arguments: &'a [Expr<'a>],
        hint: Option<&Type>,
        span: Span,
    ) -> Result<Value> {
        let Some(function) = self.own_function(name)? else {
            return self.call_built_in(name, arguments, hint, span).map(Value::from);
        };
        check_count(name, function.parameters.len(), arguments.len())?;
        let types = self.parameter_types(function, span)?;
        let values =
            arguments.iter().zip(&types).map(|(argument, ty)| self.expression_of(argument, ty));
        let values = values.collect::<Result<_>>()?;
        self.run_function(function, values, span).map(Value::from)
    }

    /// Runs `work` where only the function's own variables and the outermost ones can be seen.
    fn inside<T>(
        &mut self,
        function: &'a Function<'a>,
        span: Span,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let name = function.name.text;
        if self.call_stack.contains(&name) {
            return span.fail(format!("`{name}` calls itself, which is not allowed"));
        }
        if self.call_stack.len() == MAX_DEPTH {
            return span
                .exceed(format!("the nesting of calls exceeds the limit of {MAX_DEPTH} levels"));
        }
        self.spend(self.call_stack.len() + function.parameters.len(), span)?;
        self.call_stack.push(name);
        let depth = self.variables.open_block();
        let outer_depth = std::mem::replace(&mut self.variables.function_depth, depth);
        let result = work(self)?;
        self.variables.function_depth = outer_depth;
        self.variables.close_block();
        self.call_stack.pop();
        Ok(result)
    }

    pub(super) fn parameter_types(
        &mut self,
        function: &'a Function<'a>,
        span: Span,
    ) -> Result<Vec<Type>> {
        self.inside(function, span, |this| {
            function.parameters.iter().map(|(_, ty)| this.resolve_type(ty)).collect()
        })
    }

    pub(super) fn run_function(
        &mut self,
        function: &'a Function<'a>,
        arguments: Vec<Typed>,
        span: Span,
    ) -> Result<Typed> {
        self.called.insert(function.name.text);
        self.inside(function, span, |this| {
            let result =
                function.result.as_ref().map_or(Ok(Type::Nothing), |ty| this.resolve_type(ty))?;
            for (&(name, _), argument) in function.parameters.iter().zip(arguments) {
                if this.variables.get(name.text).is_some_and(|earlier| earlier.depth > 0) {
                    return name.span.fail(format!("`{}` is already a parameter", name.text));
                }
                this.define_local(name, argument.into(), None)?;
            }
            let value = this.block(&function.body, Some(&result))?;
            let end = match function.body.statements.last() {
                Some(Statement::Expr(last)) => last.span,
                _ => function.name.span,
            };
            this.convert(value, &result, end)
        })
    }

    /// Checks a function that nothing has called, by running it as code that no run reaches.
    pub(super) fn check_if_never_called(&mut self, function: &'a Function<'a>) -> Result<()> {
        if self.called.contains(function.name.text) {
            return Ok(());
        }
        let span = function.name.span;
        let run = |this: &mut Self| {
            let types = this.parameter_types(function, span)?;
            let arguments = types
                .into_iter()
                .map(|ty| this.zeros(ty, Origin::NONE, span))
                .collect::<Result<_>>()?;
            this.run_function(function, arguments, span).map(Value::from)
        };
        self.under(Wire::FALSE, Origin::NONE, span, run).map(drop)
    }
}
