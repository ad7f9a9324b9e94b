//! Makes circom's wasm faster before it is compiled, without changing what it computes.
//!
//! Only a wasm that has circom's own field [`library`] is changed. The result is a wasm like any other:
//! Wasmtime validates it, and runs it in the sandbox. Its functions are numbered in this order:
//!
//! 1. the wasm's imports, and then the two [`native`] functions;
//! 2. the wasm's functions, some with new bodies;
//! 3. the old bodies that the [`shortcuts`] fall back on, and then [`constants::copy_group`].

mod constants;
mod library;
mod limbs;
mod montgomery;
mod shortcuts;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    CodeSection, EntityType, Function, FunctionSection, ImportSection, InstructionSink, Module,
    TypeSection, ValType,
};
use wasmparser::{
    CodeSectionReader, CustomSectionReader, FunctionBody, FunctionSectionReader,
    ImportSectionReader, Operator, Parser, TypeSectionReader,
};

use self::constants::{CopyGroup, GROUP};
use self::library::{Library, Routine};
use super::native;

/// The routines whose new bodies need circom's own for some operands.
const SHORTCUTS: [Routine; 13] = [
    Routine::Divide,
    Routine::Invert,
    Routine::Power,
    Routine::Widen,
    Routine::ToIndex,
    Routine::Equal,
    Routine::NotEqual,
    Routine::Greater,
    Routine::GreaterOrEqual,
    Routine::Less,
    Routine::LessOrEqual,
    Routine::ShiftLeft,
    Routine::ShiftRight,
];

/// The name of each native function, and how many addresses it takes.
const NATIVE: [(&str, u32); 2] = [(native::DIVIDE, 4), (native::INVERT, 3)];

/// Returns the faster wasm. A wasm that has no known library, or is damaged, is returned as it is.
pub(super) fn faster(wasm: &[u8]) -> Cow<'_, [u8]> {
    let rewritten = Library::find(wasm).and_then(|library| {
        let mut module = Module::new();
        Rewriter { library }.parse_core_module(&mut module, Parser::new(0), wasm).ok()?;
        Some(module.finish())
    });
    rewritten.map_or(wasm.into(), Cow::Owned)
}

/// The wasm refers to a function that it does not have.
struct UnknownFunction;

type Rewritten<T = ()> = Result<T, Error<UnknownFunction>>;

struct Rewriter<'a> {
    library: Library<'a>,
}

impl Rewriter<'_> {
    /// The index of a function that is added after the wasm's own.
    fn added(&self, position: usize) -> u32 {
        self.library.import_count
            + (NATIVE.len() + self.library.function_types.len() + position) as u32
    }

    fn new_bodies(&self) -> Vec<(Routine, Function)> {
        let Library { modulus, import_count, .. } = &self.library;
        let native = |at: usize, original| {
            shortcuts::native(NATIVE[at].1, import_count + at as u32, original)
        };
        let mut bodies = vec![
            (Routine::Add, montgomery::add(modulus)),
            (Routine::Subtract, montgomery::subtract(modulus)),
            (Routine::Multiply, montgomery::multiply(modulus)),
            (Routine::Square, montgomery::square(modulus)),
            (Routine::FromMontgomery, montgomery::from_montgomery(modulus)),
        ];
        for (position, routine) in SHORTCUTS.into_iter().enumerate() {
            let original = self.added(position);
            let body = match routine {
                Routine::Divide => native(0, original),
                Routine::Invert => native(1, original),
                Routine::Power => shortcuts::power(original),
                Routine::Widen => shortcuts::widen(original),
                Routine::ToIndex => shortcuts::to_index(original),
                Routine::ShiftLeft | Routine::ShiftRight => shortcuts::shift(routine, original),
                comparison => shortcuts::compare(comparison, original),
            };
            bodies.push((routine, body));
        }
        bodies
    }

    /// Copies a function, with its callees renumbered and its copies of constants grouped.
    fn copy_body(&mut self, body: &FunctionBody) -> Rewritten<Vec<u8>> {
        let (source, base) = (body.as_bytes(), body.range().start);
        let copy_element = self.library.index(Routine::CopyElement);
        let mut operators = body.get_operators_reader()?;
        let mut done = operators.original_position() - base;
        let mut bytes = source[..done].to_vec();
        while !operators.eof() {
            let start = operators.original_position() - base;
            let operator = operators.read()?;
            if start < done {
                continue;
            }
            done = operators.original_position() - base;
            if let Some(group) = CopyGroup::read(&source[start..], copy_element) {
                group.write(&mut InstructionSink::new(&mut bytes), self.added(SHORTCUTS.len()));
                done = start + group.code_bytes;
            } else if let Operator::Call { .. }
            | Operator::ReturnCall { .. }
            | Operator::RefFunc { .. } = operator
            {
                wasm_encoder::Encode::encode(&self.instruction(operator)?, &mut bytes);
            } else {
                bytes.extend(&source[start..done]);
            }
        }
        Ok(bytes)
    }
}

impl Reencode for Rewriter<'_> {
    type Error = UnknownFunction;

    fn function_index(&mut self, index: u32) -> Rewritten<u32> {
        match index.checked_sub(self.library.import_count) {
            None => Ok(index),
            Some(position) if (position as usize) < self.library.function_types.len() => {
                Ok(index + NATIVE.len() as u32)
            }
            Some(_) => Err(Error::UserError(UnknownFunction)),
        }
    }

    fn parse_type_section(&mut self, new: &mut TypeSection, old: TypeSectionReader) -> Rewritten {
        utils::parse_type_section(self, new, old)?;
        for (_, address_count) in NATIVE {
            new.ty().function(vec![ValType::I32; address_count as usize], [ValType::I32]);
        }
        new.ty().function([ValType::I32; 1 + GROUP], []);
        Ok(())
    }

    fn parse_import_section(
        &mut self,
        new: &mut ImportSection,
        old: ImportSectionReader,
    ) -> Rewritten {
        utils::parse_import_section(self, new, old)?;
        for ((name, _), type_index) in NATIVE.into_iter().zip(self.library.type_count..) {
            new.import(native::MODULE, name, EntityType::Function(type_index));
        }
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        new: &mut FunctionSection,
        old: FunctionSectionReader,
    ) -> Rewritten {
        utils::parse_function_section(self, new, old)?;
        for routine in SHORTCUTS {
            new.function(self.library.function_types[routine as usize]);
        }
        new.function(self.library.type_count + NATIVE.len() as u32);
        Ok(())
    }

    fn parse_code_section(&mut self, new: &mut CodeSection, old: CodeSectionReader) -> Rewritten {
        let new_bodies = self.new_bodies();
        for (position, body) in old.into_iter().enumerate() {
            match new_bodies.iter().find(|(routine, _)| *routine as usize == position) {
                Some((_, function)) => new.function(function),
                None => new.raw(&self.copy_body(&body?)?),
            };
        }
        for routine in SHORTCUTS {
            let original = self.library.bodies[routine as usize].clone();
            new.raw(&self.copy_body(&original)?);
        }
        new.function(&constants::copy_group());
        Ok(())
    }

    /// Leaves out the custom sections, which only name things.
    fn parse_custom_section(&mut self, _: &mut Module, _: CustomSectionReader) -> Rewritten {
        Ok(())
    }
}
