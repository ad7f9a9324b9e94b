//! Turns a syntax tree into gates, by running it on wires in place of values.
//!
//! A circuit cannot skip code, so both sides of an `if` become gates. The *guard* is a wire that says whether a
//! real run would reach the current place. A check counts only under its guard, and so does an assignment.

mod builtins;
mod calls;
mod conversions;
mod expressions;
mod lists;
mod operators;
mod statements;
pub(crate) mod usage;
mod variables;

use std::collections::{HashMap, HashSet};

use proofmill_circuit::PortKind;
use proofmill_circuit::gadgets::{self, Bits, Bytes};
use proofmill_circuit::ring::{Bit, Builder, Netlist};

use self::usage::{Origin, Usage};
use self::variables::Variables;
use crate::mistake::{Result, Span};
use crate::syntax::{File, Function, Name, Statement};
use crate::types::{Type, Typed, Value, Wire};

/// The most work that unrolling may take. A gate is one operation, and so is each bit of each value that is computed.
pub(crate) const MAX_OPERATIONS: usize = 1 << 23;
/// What one statement, expression or turn of a loop counts for, beyond its gates and bits.
const OPERATIONS_PER_STEP: usize = 4;
/// The most bits in all public values together, and the most checks. Both are outputs of the circuit.
const MAX_OUTPUTS: usize = 1 << 18;

/// A file as gates. The outputs are the computed public values, and then one bit for each check, which must be 0.
pub(crate) struct Program {
    pub(crate) netlist: Netlist<Bit>,
    /// The inputs and the public values, in the order of the file.
    pub(crate) ports: Vec<NamedPort>,
    /// Where each of the netlist's inputs comes from.
    pub(crate) sources: Vec<Source>,
    pub(crate) checks: Vec<Check>,
    /// The names of the first few variables that nothing reads.
    pub(crate) unread: Vec<Span>,
}

pub(crate) struct NamedPort {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) kind: PortKind,
}

pub(crate) enum Source {
    /// The user gives the value of the port with this index.
    Port(usize),
    /// The prover finds where the second string occurs in the first.
    Offset(Box<[Bytes; 2]>),
}

/// Something that must hold for a proof to exist.
#[derive(Clone, Copy)]
pub(crate) struct Check {
    pub(crate) span: Span,
    /// What it means if the check fails.
    pub(crate) failure: &'static str,
}

struct Compiler<'a> {
    gates: Builder<Bit>,
    functions: HashMap<&'a str, &'a Function<'a>>,
    called: HashSet<&'a str>,
    /// The functions that are running.
    call_stack: Vec<&'a str>,
    /// How many expressions and blocks are running, through all those functions.
    nesting: usize,
    variables: Variables<'a>,
    /// The names of all inputs and public values, which nothing may shadow.
    port_names: HashSet<&'a str>,
    /// The names that more than one `let` makes outside all braces. A function cannot tell which is meant.
    made_twice: HashSet<&'a str>,
    guard: Wire,
    guard_origin: Origin,
    /// The operations so far, apart from the gates that the builder still has.
    operations: usize,
    usage: Usage,
    inputs: Vec<(Name<'a>, Origin)>,
    ports: Vec<NamedPort>,
    sources: Vec<Source>,
    public_bits: usize,
    computed: Bits,
    violations: Bits,
    checks: Vec<Check>,
}

pub(crate) fn compile(file: &File) -> Result<Program> {
    // The first run stores no gates, so a file that is too large is refused before it takes much memory.
    run(file, Builder::keeping_cores().only_counting())?;
    run(file, Builder::keeping_cores())
}

fn run<'a>(file: &'a File<'a>, gates: Builder<Bit>) -> Result<Program> {
    let mut compiler = Compiler {
        gates,
        functions: HashMap::new(),
        called: HashSet::new(),
        call_stack: Vec::new(),
        nesting: 0,
        variables: Variables::default(),
        port_names: HashSet::new(),
        made_twice: HashSet::new(),
        guard: Wire::TRUE,
        guard_origin: Origin::NONE,
        operations: 0,
        usage: Usage::new(),
        inputs: Vec::new(),
        ports: Vec::new(),
        sources: Vec::new(),
        public_bits: 0,
        computed: Bits::new(),
        violations: Bits::new(),
        checks: Vec::new(),
    };
    compiler.collect_names(file)?;
    file.statements.iter().try_for_each(|statement| compiler.statement(statement))?;
    file.functions.iter().try_for_each(|function| compiler.check_if_never_called(function))?;
    compiler.finish()
}

impl<'a> Compiler<'a> {
    fn collect_names(&mut self, file: &'a File<'a>) -> Result<()> {
        let mut made = HashSet::new();
        for statement in &file.statements {
            if let Statement::Define { name, is_public: false, .. } = statement
                && !made.insert(name.text)
            {
                self.made_twice.insert(name.text);
            }
            if let Statement::Input { name, .. } | Statement::Define { name, is_public: true, .. } =
                statement
                && !self.port_names.insert(name.text)
            {
                return name
                    .span
                    .fail(format!("`{}` is already an input or a public value", name.text));
            }
        }
        for function in &file.functions {
            self.check_not_a_port(function.name)?;
            if self.functions.insert(function.name.text, function).is_some() {
                return function
                    .name
                    .span
                    .fail(format!("`{}` is already a function", function.name.text));
            }
        }
        Ok(())
    }

    fn check_not_a_port(&self, Name { text, span }: Name) -> Result<()> {
        if self.port_names.contains(text) {
            return span.fail(format!(
                "`{text}` is an input or a public value, so nothing else can have that name"
            ));
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Program> {
        const MAX_UNREAD: usize = 20;
        if let Some(Name { text, span }) =
            self.variables.unread_lets().find(|it| it.hides_another).map(|it| it.name)
        {
            return span.fail(format!(
                "this makes a new `{text}`, which nothing reads before its braces end; to change the outer one, leave out `let`"
            ));
        }
        let unread = self
            .variables
            .unread_lets()
            .map(|it| it.name)
            .filter(|name| !name.text.starts_with('_'));
        let unread = unread.map(|name| name.span).take(MAX_UNREAD).collect();
        let is_used = self.usage.finish();
        if let Some((Name { text, span }, _)) =
            self.inputs.iter().find(|(_, origin)| !is_used(*origin))
        {
            return span.fail(format!(
                "the input `{text}` is unused: no `assert` and no public value depends on it, so a proof would say nothing about it"
            ));
        }
        if self.inputs.is_empty() {
            return Span::default()
                .fail("the file has no input; declare one with `secret NAME: TYPE`");
        }
        // Every proof system needs at least one output.
        self.violations.push(Wire::FALSE);
        self.gates.output(&self.computed);
        self.gates.output(&self.violations);
        Ok(Program {
            netlist: self.gates.finish(),
            ports: self.ports,
            sources: self.sources,
            checks: self.checks,
            unread,
        })
    }

    /// Fails unless `operations` more would be within the limit. Call this before any work that is not small.
    fn check_room(&self, operations: usize, span: Span) -> Result<()> {
        if operations.saturating_add(self.operations + self.gates.nodes()) > MAX_OPERATIONS {
            return span.exceed(format!(
                "unrolling the file exceeds the limit of {MAX_OPERATIONS} operations"
            ));
        }
        Ok(())
    }

    fn spend(&mut self, operations: usize, span: Span) -> Result<()> {
        self.check_room(operations, span).map(|()| self.operations += operations)
    }

    /// Makes a value from its wires, and counts them.
    fn typed(
        &mut self,
        ty: Type,
        wires: impl AsRef<[Wire]>,
        origin: Origin,
        span: Span,
    ) -> Result<Typed> {
        debug_assert_eq!(ty.bits(), wires.as_ref().len());
        self.spend(ty.bits(), span)?;
        Ok(Typed { ty, wires: wires.as_ref().into(), origin })
    }

    /// Makes a value of all zeros, for a place that no valid proof reaches.
    fn zeros(&mut self, ty: Type, origin: Origin, span: Span) -> Result<Typed> {
        self.check_room(ty.bits().saturating_mul(3), span)?;
        let wires = gadgets::constant(0, ty.bits());
        self.typed(ty, wires, origin, span)
    }

    /// Makes the proof impossible if a run reaches this place and `is_violated` is set.
    fn forbid(&mut self, is_violated: Wire, origin: Origin, check: Check) -> Result<()> {
        if self.guard == Wire::FALSE {
            return Ok(());
        }
        let counts = gadgets::and(&mut self.gates, self.guard, is_violated);
        if counts != Wire::FALSE {
            self.usage.mark_used(origin);
            self.usage.mark_used(self.guard_origin);
            self.violations.push(counts);
            self.checks.push(check);
        }
        if self.checks.len() > MAX_OUTPUTS {
            return check
                .span
                .exceed(format!("the file exceeds the limit of {MAX_OUTPUTS} checks"));
        }
        Ok(())
    }

    /// Forbids an overflow or a bad index. If every run would meet it, that is a mistake in the file.
    fn forbid_fault(
        &mut self,
        is_violated: Wire,
        origin: Origin,
        span: Span,
        failure: &'static str,
    ) -> Result<()> {
        if is_violated == Wire::TRUE && self.guard == Wire::TRUE {
            return span.fail(failure);
        }
        self.forbid(is_violated, origin, Check { span, failure })
    }

    /// Runs `work` as code that a run reaches only if `condition` holds.
    fn under(
        &mut self,
        condition: Wire,
        origin: Origin,
        span: Span,
        work: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let outer = (self.guard, self.guard_origin);
        self.guard = gadgets::and(&mut self.gates, self.guard, condition);
        self.guard_origin = self.usage.join(self.guard_origin, origin);
        let (is_dead, nodes) = (self.guard == Wire::FALSE, self.gates.nodes());
        let value = work(self)?;
        (self.guard, self.guard_origin) = outer;
        if !is_dead {
            return Ok(value);
        }
        // Code that no run reaches is checked like any other, but keeps no gates.
        self.operations += self.gates.nodes() - nodes;
        self.gates.roll_back(nodes);
        match value {
            Value::Typed(Typed { ty, origin, .. }) => self.zeros(ty, origin, span).map(Value::from),
            integer => Ok(integer),
        }
    }
}
