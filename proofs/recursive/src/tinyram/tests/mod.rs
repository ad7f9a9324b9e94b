mod assembler;
mod instructions;
mod interpreter;
mod resuming;
mod steps;

use super::assembler::assemble;
use super::{Input, Words};

const BOTH: [Words; 2] = [Words::Short, Words::Long];

fn input(words: Words, text: &str, public: &[u32], secret: &[u32]) -> Input {
    let program = assemble(text, words).unwrap();
    Input { program, public: public.to_vec().into(), secret: secret.to_vec().into() }
}
