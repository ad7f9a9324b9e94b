//! The variables that are in scope.

use std::collections::{BTreeMap, HashMap};

use crate::syntax::Name;
use crate::types::{Value, Wire};

pub(super) struct Variable {
    pub(super) value: Value,
    /// Why the variable cannot be assigned, if it cannot.
    pub(super) fixed_as: Option<&'static str>,
    /// The guard under which the variable was made.
    pub(super) guard: Wire,
    /// How many blocks were open when the variable was made.
    pub(super) depth: usize,
    /// Where the variable's `let` is in the file, until the variable is first read.
    unread_let: Option<u32>,
}

/// One `let` in the file, which may run many times.
pub(super) struct Let<'a> {
    pub(super) name: Name<'a>,
    /// Whether it is inside braces, and has the name of a variable outside them.
    pub(super) hides_another: bool,
    is_read: bool,
}

#[derive(Default)]
pub(super) struct Variables<'a> {
    /// Each name's variables, with the innermost last.
    by_name: HashMap<&'a str, Vec<Variable>>,
    /// The names that each open block has made.
    blocks: Vec<Vec<&'a str>>,
    /// The depth of the running function's first block. A function sees its own variables, and those outside all braces.
    pub(super) function_depth: usize,
    /// Each `let` that has run, by its place in the file.
    lets: BTreeMap<u32, Let<'a>>,
}

impl<'a> Variables<'a> {
    /// Opens a block, and returns its depth.
    pub(super) fn open_block(&mut self) -> usize {
        self.blocks.push(Vec::new());
        self.blocks.len()
    }

    pub(super) fn close_block(&mut self) {
        for name in self.blocks.pop().unwrap_or_default() {
            self.by_name.get_mut(name).and_then(Vec::pop);
        }
    }

    pub(super) fn define(
        &mut self,
        name: &'a str,
        value: Value,
        fixed_as: Option<&'static str>,
        guard: Wire,
    ) {
        let (depth, same_name) = (self.blocks.len(), self.by_name.entry(name).or_default());
        if same_name.pop_if(|earlier| earlier.depth == depth).is_none() {
            self.blocks.last_mut().into_iter().for_each(|block| block.push(name));
        }
        same_name.push(Variable { value, fixed_as, guard, depth, unread_let: None });
    }

    /// Whether a new variable of this name would hide one from an outer block of the same function.
    pub(super) fn would_hide_an_outer_one(&mut self, name: &str) -> bool {
        let outer_depths = self.function_depth..self.blocks.len();
        self.get(name).is_some_and(|other| outer_depths.contains(&other.depth))
    }

    /// Keeps track of whether anything reads the variable that this `let` has just made.
    pub(super) fn watch(&mut self, name: Name<'a>, hides_another: bool) {
        let place = name.span.start;
        self.lets.entry(place).or_insert(Let { name, hides_another, is_read: false });
        self.get(name.text).into_iter().for_each(|variable| variable.unread_let = Some(place));
    }

    /// Returns a variable's value, and whether the variable was made outside all braces.
    pub(super) fn read(&mut self, name: &str) -> Option<(Value, bool)> {
        let variable = self.get(name)?;
        let (found, place) =
            ((variable.value.clone(), variable.depth == 0), variable.unread_let.take());
        place
            .and_then(|place| self.lets.get_mut(&place))
            .into_iter()
            .for_each(|it| it.is_read = true);
        Some(found)
    }

    pub(super) fn unread_lets(&self) -> impl Iterator<Item = &Let<'a>> {
        self.lets.values().filter(|it| !it.is_read)
    }

    pub(super) fn get(&mut self, name: &str) -> Option<&mut Variable> {
        let is_visible =
            |variable: &&mut Variable| variable.depth == 0 || variable.depth >= self.function_depth;
        self.by_name.get_mut(name)?.iter_mut().rev().find(is_visible)
    }
}
