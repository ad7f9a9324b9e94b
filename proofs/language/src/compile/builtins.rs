//! The built-in functions.

use proofmill_circuit::gadgets::{self, Bytes};

use super::calls::check_count;
use super::usage::Origin;
use super::{Compiler, Source};
use crate::mistake::{Result, Span};
use crate::syntax::{Expr, ExprKind, Name};
use crate::types::{Type, Typed, Value, Wire};

const HASHES: [&str; 5] = ["blake3", "keccak256", "sha1", "sha256", "sha3_256"];
/// The other functions, each with its number of arguments.
const OTHERS: [(&str, usize); 12] = [
    ("aes128", 2),
    ("aes128_ctr", 3),
    ("be", 1),
    ("contains", 2),
    ("from_be", 1),
    ("from_le", 1),
    ("hmac_sha256", 2),
    ("le", 1),
    ("len", 1),
    ("merkle_root", 4),
    ("rotate_right", 2),
    ("wrapping_add", 2),
];
/// A little more than the gates of one block of AES.
const OPERATIONS_PER_AES_BLOCK: usize = 50_000;

impl<'a> Compiler<'a> {
    pub(super) fn call_built_in(
        &mut self,
        name: Name<'a>,
        arguments: &'a [Expr<'a>],
        hint: Option<&Type>,
        span: Span,
    ) -> Result<Typed> {
        let mut all = HASHES.into_iter().map(|hash| (hash, 1)).chain(OTHERS);
        let Some((_, count)) = all.find(|(known, _)| *known == name.text) else {
            let known = HASHES
                .into_iter()
                .chain(OTHERS.map(|(name, _)| name))
                .collect::<Vec<_>>()
                .join(", ");
            return name.span.fail(format!(
                "there is no function `{}`; the built-in ones are {known}",
                name.text
            ));
        };
        check_count(name, count, arguments.len())?;
        match name.text {
            "aes128" | "aes128_ctr" => self.aes(arguments, span),
            "be" | "le" => self.bytes_of_numbers(name.text == "be", &arguments[0], span),
            "rotate_right" | "wrapping_add" => self.on_a_number(name.text, arguments, hint, span),
            "contains" => self.contains(arguments, span),
            "from_be" | "from_le" => self.number_from_bytes(name.text == "from_be", &arguments[0]),
            "hmac_sha256" => self.hmac(arguments, span),
            "len" => self.length(&arguments[0]),
            "merkle_root" => self.merkle_root(arguments, span),
            _ => {
                let message = self.bytes_argument(&arguments[0])?;
                self.hash(name, &message, span)
            }
        }
    }

    fn bytes_argument(&mut self, expr: &'a Expr<'a>) -> Result<Typed> {
        let value = self.expression(expr, None)?;
        match value {
            Value::Typed(typed) if typed.ty.capacity().is_some() => Ok(typed),
            _ if value.ty().is_none_or(Type::holds_numbers) => expr.span.fail(format!(
                "expected bytes, found {}; turn it into bytes with `be` or `le`",
                value.type_name()
            )),
            _ => expr.span.fail(format!("expected bytes, found {}", value.type_name())),
        }
    }

    fn two_strings(
        &mut self,
        arguments: &'a [Expr<'a>],
        span: Span,
    ) -> Result<([Bytes; 2], Origin)> {
        let (first, second) =
            (self.bytes_argument(&arguments[0])?, self.bytes_argument(&arguments[1])?);
        self.check_room(5 * (first.ty.bits() + second.ty.bits()), span)?;
        Ok((
            [self.bytes_of(&first, span)?, self.bytes_of(&second, span)?],
            self.join([first.origin, second.origin]),
        ))
    }

    fn on_a_number(
        &mut self,
        function: &str,
        arguments: &'a [Expr<'a>],
        hint: Option<&Type>,
        span: Span,
    ) -> Result<Typed> {
        let first = self.expression(&arguments[0], hint)?;
        let (number, other) = if function == "wrapping_add" {
            let second = self.expression(&arguments[1], first.ty().or(hint))?;
            let [number, other] = self.unify([first, second], hint, span)?;
            (number, Some(other))
        } else {
            (self.settle(first, hint, arguments[0].span)?, None)
        };
        let Typed { ty: Type::Number(width), wires, origin } = number else {
            return arguments[0].span.fail(format!("expected a number, found {}", number.ty));
        };
        match other {
            Some(other) => {
                let (sum, origin) = (
                    gadgets::wrapping_add(&mut self.gates, &wires, &other.wires),
                    self.join([origin, other.origin]),
                );
                self.typed(Type::Number(width), sum, origin, span)
            }
            None => {
                let (low, high) = wires.split_at(self.shift_count(&arguments[1], width)?);
                self.typed(Type::Number(width), [high, low].concat(), origin, span)
            }
        }
    }

    /// `be` and `le`. The items of an array give their bytes one after another.
    fn bytes_of_numbers(
        &mut self,
        is_big_endian: bool,
        argument: &'a Expr<'a>,
        span: Span,
    ) -> Result<Typed> {
        let value = self.expression(argument, None)?;
        let Typed { ty, wires, origin } = self.settle(value, None, argument.span)?;
        let &Type::Number(width) = ty.innermost() else {
            return argument
                .span
                .fail(format!("expected a number or an array of numbers, found {ty}"));
        };
        self.check_room(2 * ty.bits(), span)?;
        let bytes = |number: &[Wire]| {
            if is_big_endian {
                Bytes::from_big_endian(number).bits().to_vec()
            } else {
                number.to_vec()
            }
        };
        let wires: Vec<_> = wires.chunks(width).flat_map(bytes).collect();
        self.typed(Type::Bytes(ty.bits() / 8), wires, origin, span)
    }

    fn number_from_bytes(&mut self, is_big_endian: bool, argument: &'a Expr<'a>) -> Result<Typed> {
        let Typed { ty, wires, origin } = self.bytes_argument(argument)?;
        if !matches!(ty, Type::Bytes(1 | 2 | 4 | 8)) {
            return argument
                .span
                .fail(format!("a number has exactly 1, 2, 4 or 8 bytes, but this is {ty}"));
        }
        let number =
            if is_big_endian { Bytes::new(wires.to_vec()).to_big_endian() } else { wires.to_vec() };
        self.typed(Type::Number(wires.len()), number, origin, argument.span)
    }

    fn length(&mut self, argument: &'a Expr<'a>) -> Result<Typed> {
        let (list, _, count) = self.list(argument)?;
        let (length, origin) = match list.ty {
            Type::BytesUpTo(_) => (gadgets::resize(&list.wires[8 * count..], 32), list.origin),
            _ => (gadgets::constant(count as u64, 32), Origin::NONE),
        };
        self.typed(Type::U32, length, origin, argument.span)
    }

    fn hash(&mut self, name: Name, message: &Typed, span: Span) -> Result<Typed> {
        self.check_room(5 * message.ty.bits(), span)?;
        let (bytes, gates) = (self.bytes_of(message, span)?, &mut self.gates);
        let digest = match name.text {
            "sha256" => gadgets::sha256(gates, &bytes),
            "sha1" => gadgets::sha1(gates, &bytes),
            "keccak256" => gadgets::keccak256(gates, &bytes),
            "sha3_256" => gadgets::sha3_256(gates, &bytes),
            "blake3" => match gadgets::blake3(gates, &bytes) {
                Some(digest) => digest,
                None => {
                    return span.fail(format!(
                        "blake3 can hide a length of up to 1024 bytes, but this is {}",
                        message.ty
                    ));
                }
            },
            other => {
                return name.span.fail(format!(
                    "`{other}` is not a hash; use one of {}, or a function of your own",
                    HASHES.join(", ")
                ));
            }
        };
        self.bytes_value(&digest, false, message.origin, span)
    }

    fn hmac(&mut self, arguments: &'a [Expr<'a>], span: Span) -> Result<Typed> {
        let ([key, message], origin) = self.two_strings(arguments, span)?;
        let tag = gadgets::hmac_sha256(&mut self.gates, &key, &message);
        self.bytes_value(&tag, false, origin, span)
    }

    fn aes(&mut self, arguments: &'a [Expr<'a>], span: Span) -> Result<Typed> {
        let (key, block) = (
            self.expression_of(&arguments[0], &Type::Bytes(16))?,
            self.expression_of(&arguments[1], &Type::Bytes(16))?,
        );
        let data = arguments.get(2).map(|data| self.bytes_argument(data)).transpose()?;
        let origin = self.join(
            [key.origin, block.origin].into_iter().chain(data.as_ref().map(|data| data.origin)),
        );
        let result_type = data.as_ref().unwrap_or(&block).ty.clone();

        // AES on constants makes no gates, but takes as long. So its cost is counted in place of its gates.
        let cost = result_type.bits().div_ceil(128).max(1) * OPERATIONS_PER_AES_BLOCK;
        self.check_room(cost, span)?;
        let (key, block, nodes) =
            (self.bytes_of(&key, span)?, self.bytes_of(&block, span)?, self.gates.nodes());
        let result = match data.map(|data| self.bytes_of(&data, span)).transpose()? {
            Some(data) => gadgets::aes128_ctr(&mut self.gates, &key, &block, &data),
            None => gadgets::aes128(&mut self.gates, &key, &block),
        };
        self.spend(cost.saturating_sub(self.gates.nodes() - nodes), span)?;
        self.bytes_value(&result, matches!(result_type, Type::BytesUpTo(_)), origin, span)
    }

    /// `contains` as a value, which must be right whether it is true or false. It tries every offset.
    fn contains(&mut self, arguments: &'a [Expr<'a>], span: Span) -> Result<Typed> {
        let ([text, part], origin) = self.two_strings(arguments, span)?;
        let comparisons = (text.capacity() + 1).saturating_mul(part.capacity() + 1);
        if self.check_room(comparisons.saturating_mul(48), span).is_err() {
            return span.exceed(
                "this `contains` must try every offset, which exceeds the limit on operations; only `assert contains(…)` lets the prover name the offset",
            );
        }
        self.spend(comparisons * 9, span)?;
        let is_found = text.contains(&mut self.gates, &part);
        self.typed(Type::Bool, [is_found], origin, span)
    }

    /// `contains` directly under `assert`. The prover gives the offset, so a false result shows nothing. That is sound
    /// here alone, because a false result makes the proof impossible.
    pub(super) fn asserted_contains(
        &mut self,
        name: Name<'a>,
        arguments: &'a [Expr<'a>],
        span: Span,
    ) -> Result<Typed> {
        check_count(name, 2, arguments.len())?;
        let ([text, part], origin) = self.two_strings(arguments, span)?;
        if self.guard == Wire::FALSE {
            return self.typed(Type::Bool, [Wire::TRUE], origin, span);
        }
        let width = text.length().len();
        self.check_room(part.bits().len() * 4 * width, span)?;
        let offset = self.gates.input(width);
        let is_there = text.contains_at(&mut self.gates, &part, &offset);
        self.sources.push(Source::Offset([text, part].into()));
        self.typed(Type::Bool, [is_there], origin, span)
    }

    fn merkle_root(&mut self, arguments: &'a [Expr<'a>], span: Span) -> Result<Typed> {
        let ExprKind::Variable(text) = arguments[0].kind else {
            return arguments[0].span.fail("expected the name of a hash, such as sha256");
        };
        let hash = Name { text, span: arguments[0].span };
        let own_hash = self.own_function(hash)?;
        let mut node = self.bytes_argument(&arguments[1])?;
        let ((siblings, item, levels), index) =
            (self.list(&arguments[2])?, self.any_number(&arguments[3])?);
        if !matches!(item, Type::Bytes(_)) || item != node.ty {
            return arguments[2].span.fail(format!(
                "the siblings must be an array of the leaf's type, which has a fixed length; found {} and {}",
                siblings.ty, node.ty
            ));
        }
        let is_too_large =
            gadgets::any(&mut self.gates, index.wires.get(levels..).unwrap_or_default());
        self.forbid_fault(
            is_too_large,
            index.origin,
            arguments[3].span,
            "the index is too large for the tree",
        )?;

        node.origin = self.join([node.origin, siblings.origin, index.origin]);
        for (sibling, is_right) in
            siblings.wires.chunks(item.bits()).zip(gadgets::resize(&index.wires, levels))
        {
            self.check_room(8 * item.bits(), span)?;
            let children = self.bytes_of(&node, span)?.in_order_with(
                &mut self.gates,
                &Bytes::new(sibling.into()),
                is_right,
            );
            let children = self.bytes_value(&children, false, node.origin, span)?;
            node = match own_hash {
                None => self.hash(hash, &children, span)?,
                Some(function) => {
                    check_count(hash, function.parameters.len(), 1)?;
                    let types = self.parameter_types(function, span)?;
                    let argument = self.convert(children.into(), &types[0], hash.span)?;
                    self.run_function(function, vec![argument], span)?
                }
            };
            if node.ty != item {
                return hash
                    .span
                    .fail(format!("`{text}` gives {}, but the tree's nodes are {item}", node.ty));
            }
        }
        Ok(node)
    }
}
