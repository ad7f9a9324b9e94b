use serde_json::Value as Json;

use super::functions::{built_in, hash};
use crate::mistake::Span;
use crate::syntax::Operator::{self, *};
use crate::syntax::{Block, Expr, ExprKind, File, Range, Statement, TypeKind, TypeSyntax};
use crate::{lexer, parser};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Nothing,
    Bool(bool),
    /// A number with its width. A literal has none.
    Number(u128, Option<usize>),
    Bytes(Vec<u8>),
    Array(Vec<Value>),
}
use Value::{Array, Bool, Bytes, Nothing, Number};

/// The place where a run stopped.
type Run<T> = Result<T, Span>;

impl Value {
    pub(super) fn number(&self) -> u128 {
        if let Number(number, _) = self { *number } else { panic!("{self:?} is no number") }
    }

    pub(super) fn width(&self) -> Option<usize> {
        if let Number(_, width) = self { *width } else { None }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        if let Bytes(bytes) = self { bytes } else { panic!("{self:?} is no bytes") }
    }

    pub(super) fn items(&self) -> Vec<Value> {
        match self {
            Array(items) => items.clone(),
            _ => self.bytes().iter().map(|&byte| Number(byte.into(), Some(8))).collect(),
        }
    }

    fn with_width(self, wanted: Option<usize>) -> Self {
        if let Number(number, width) = self { Number(number, width.or(wanted)) } else { self }
    }

    fn spell(&self) -> Vec<String> {
        match self {
            Bool(value) => vec![value.to_string()],
            Number(number, _) => vec![number.to_string()],
            Bytes(bytes) => vec![hex::encode(bytes)],
            _ => self.items().iter().flat_map(Self::spell).collect(),
        }
    }
}

fn width_of(ty: &TypeSyntax) -> Option<usize> {
    if let TypeKind::Number(width) = ty.kind { Some(width) } else { None }
}

fn from_json(ty: &TypeSyntax, json: &Json) -> Value {
    match (&ty.kind, json) {
        (TypeKind::Array(item, _), Json::Array(items)) => {
            Array(items.iter().map(|json| from_json(item, json)).collect())
        }
        (_, Json::Bool(value)) => Bool(*value),
        (_, Json::Number(number)) => Number(number.as_u128().unwrap(), width_of(ty)),
        (_, Json::String(digits)) => Bytes(hex::decode(digits).unwrap()),
        _ => Bytes(json["text"].as_str().unwrap().into()),
    }
}

struct Interpreter<'a> {
    file: &'a File<'a>,
    input: Json,
    variables: Vec<(&'a str, Value)>,
    public: Vec<String>,
}

/// Runs a file on a JSON input. Returns the public values, or the line on which the run fails.
pub fn interpret(source: &str, input: &str) -> Result<Vec<String>, usize> {
    let tokens = lexer::tokens(source).unwrap();
    let file = &parser::parse(source, parser::without_version(source, &tokens).unwrap()).unwrap();
    let input = serde_json::from_str(input).unwrap();
    let mut run = Interpreter { file, input, variables: Vec::new(), public: Vec::new() };
    let ended = file.statements.iter().try_for_each(|statement| run.statement(statement).map(drop));
    ended.map(|()| run.public).map_err(|span| span.line(source))
}

impl<'a> Interpreter<'a> {
    fn variable(&mut self, name: &str) -> &mut Value {
        &mut self.variables.iter_mut().rfind(|(known, _)| *known == name).unwrap().1
    }

    fn define(&mut self, name: &'a str, value: Value, is_public: bool) {
        self.public.extend(if is_public { value.spell() } else { Vec::new() });
        self.variables.push((name, value));
    }

    fn statement(&mut self, statement: &'a Statement<'a>) -> Run<Value> {
        match statement {
            Statement::Input { name, ty, is_public } => {
                self.define(name.text, from_json(ty, &self.input[name.text]), *is_public)
            }
            Statement::Define { name, ty, value, is_public } => {
                let value = self.expression(value)?.with_width(ty.as_deref().and_then(width_of));
                self.define(name.text, value, *is_public);
            }
            Statement::Assign(name, value) => {
                let (value, variable) = (self.expression(value)?, self.variable(name.text));
                *variable = value.with_width(variable.width());
            }
            Statement::Assert(condition) if self.expression(condition)? == Bool(false) => {
                return Err(condition.span);
            }
            Statement::Assert(_) => {}
            Statement::For(name, range, body) => {
                for number in self.range(range, 0)? {
                    self.block(body, vec![(name.text, Number(number as u128, None))])?;
                }
            }
            Statement::Expr(expr) => return self.expression(expr),
        }
        Ok(Nothing)
    }

    fn block(&mut self, block: &'a Block<'a>, variables: Vec<(&'a str, Value)>) -> Run<Value> {
        let outer = self.variables.len();
        self.variables.extend(variables);
        let value =
            block.statements.iter().try_fold(Nothing, |_, statement| self.statement(statement));
        self.variables.truncate(outer);
        value
    }

    fn range(&mut self, range: &'a Range<'a>, default_end: usize) -> Run<std::ops::Range<usize>> {
        let mut bound = |bound: &'a Option<Expr>, default| {
            bound.as_ref().map_or(Ok(default), |expr| Ok(self.expression(expr)?.number() as usize))
        };
        Ok(bound(&range.start, 0)?
            ..bound(&range.end, default_end)? + usize::from(range.includes_end))
    }

    fn expression(&mut self, expr: &'a Expr<'a>) -> Run<Value> {
        let value = match &expr.kind {
            ExprKind::Bool(value) => Some(Bool(*value)),
            ExprKind::Integer(number) => Some(Number((*number).into(), None)),
            ExprKind::Bytes(bytes) => Some(Bytes(bytes.to_vec())),
            ExprKind::Variable(name) => Some(self.variable(name).clone()),
            ExprKind::Not(operand) => Some(inverted(self.expression(operand)?)),
            ExprKind::Cast(operand, width) => match self.operand_of_cast(operand, *width)? {
                Bool(value) => Some(Number(value.into(), Some(*width))),
                value => fitting(value.number(), Some(*width)),
            },
            ExprKind::Chain(first, rest) => {
                let mut left = self.expression(first)?;
                for (operator, right) in rest {
                    if !matches!((operator, &left), (And, Bool(false)) | (Or, Bool(true))) {
                        left = binary(*operator, left, self.expression(right)?).ok_or(expr.span)?;
                    }
                }
                Some(left)
            }
            ExprKind::Index(parts) => {
                let (items, index) =
                    (self.expression(&parts[0])?.items(), self.expression(&parts[1])?.number());
                items.get(index as usize).cloned()
            }
            ExprKind::Slice(list, range) => match self.expression(list)? {
                Bytes(bytes) => {
                    bytes.get(self.range(range, bytes.len())?).map(|part| Bytes(part.into()))
                }
                list => list
                    .items()
                    .get(self.range(range, list.items().len())?)
                    .map(|part| Array(part.into())),
            },
            ExprKind::Array(items) => {
                let items =
                    items.iter().map(|item| self.expression(item)).collect::<Run<Vec<_>>>()?;
                let width = items.iter().find_map(Value::width).or(Some(32));
                Some(Array(items.into_iter().map(|item| item.with_width(width)).collect()))
            }
            ExprKind::Repeat(parts) => {
                let item = self.expression(&parts[0])?.with_width(Some(32));
                Some(Array(vec![item; self.expression(&parts[1])?.number() as usize]))
            }
            ExprKind::If(conditional) => {
                Some(match (self.expression(&conditional.condition)?, &conditional.otherwise) {
                    (Bool(true), _) => self.block(&conditional.then, Vec::new())?,
                    (_, Some(otherwise)) => self.block(otherwise, Vec::new())?,
                    _ => Nothing,
                })
            }
            ExprKind::Call(name, arguments) if name.text == "merkle_root" => {
                self.merkle_root(arguments)?
            }
            ExprKind::Call(name, arguments) => {
                let values = arguments
                    .iter()
                    .map(|argument| self.expression(argument))
                    .collect::<Run<Vec<_>>>()?;
                Some(self.call(name.text, &values)?.unwrap_or_else(|| built_in(name.text, &values)))
            }
        };
        value.ok_or(expr.span)
    }

    fn operand_of_cast(&mut self, operand: &'a Expr<'a>, width: usize) -> Run<Value> {
        match &operand.kind {
            ExprKind::Not(inner) => Ok(inverted(self.expression(inner)?.with_width(Some(width)))),
            _ => self.expression(operand),
        }
    }

    /// Calls the user's function of this name, if there is one.
    fn call(&mut self, name: &str, values: &[Value]) -> Run<Option<Value>> {
        let Some(function) = self.file.functions.iter().find(|function| function.name.text == name)
        else {
            return Ok(None);
        };
        let parameters = function.parameters.iter().zip(values);
        let variables = parameters
            .map(|((name, ty), value)| (name.text, value.clone().with_width(width_of(ty))));
        let result = self.block(&function.body, variables.collect())?;
        Ok(Some(result.with_width(function.result.as_ref().and_then(width_of))))
    }

    fn merkle_root(&mut self, arguments: &'a [Expr<'a>]) -> Run<Option<Value>> {
        let ExprKind::Variable(name) = arguments[0].kind else {
            panic!("expected the name of a hash")
        };
        let (mut node, siblings) =
            (self.expression(&arguments[1])?, self.expression(&arguments[2])?.items());
        let mut index = self.expression(&arguments[3])?.number();
        if index >> siblings.len() != 0 {
            return Ok(None);
        }
        for sibling in siblings {
            let (left, right) = if index % 2 == 0 { (&node, &sibling) } else { (&sibling, &node) };
            let children = [left.bytes(), right.bytes()].concat();
            node = self
                .call(name, &[Bytes(children.clone())])?
                .unwrap_or_else(|| Bytes(hash(name, &children)));
            index /= 2;
        }
        Ok(Some(node))
    }
}

fn inverted(value: Value) -> Value {
    match value {
        Bool(value) => Bool(!value),
        value => Number(value.number() ^ ((1 << value.width().unwrap()) - 1), value.width()),
    }
}

fn fitting(number: u128, width: Option<usize>) -> Option<Value> {
    (number >> width.unwrap_or(64) == 0).then_some(Number(number, width))
}

fn binary(operator: Operator, left: Value, right: Value) -> Option<Value> {
    let (Number(a, left_width), Number(b, right_width)) = (&left, &right) else {
        return Some(match (operator, &left, &right) {
            (Equal, ..) => Bool(left == right),
            (NotEqual, ..) => Bool(left != right),
            (And | BitAnd, Bool(a), Bool(b)) => Bool(a & b),
            (Or | BitOr, Bool(a), Bool(b)) => Bool(a | b),
            (BitXor, Bool(a), Bool(b)) => Bool(a ^ b),
            (BitXor, Bytes(a), Bytes(b)) => Bytes(a.iter().zip(b).map(|(a, b)| a ^ b).collect()),
            _ => Bytes([left.bytes(), right.bytes()].concat()),
        });
    };
    let width = left_width.or(*right_width);
    match operator {
        Equal => Some(Bool(a == b)),
        NotEqual => Some(Bool(a != b)),
        Less => Some(Bool(a < b)),
        LessOrEqual => Some(Bool(a <= b)),
        Greater => Some(Bool(a > b)),
        GreaterOrEqual => Some(Bool(a >= b)),
        BitOr => fitting(a | b, width),
        BitXor => fitting(a ^ b, width),
        BitAnd => fitting(a & b, width),
        ShiftLeft => fitting(a << b, *left_width),
        ShiftRight => fitting(a >> b, *left_width),
        Add => fitting(a + b, width),
        Subtract => fitting(a.checked_sub(*b)?, width),
        Multiply => fitting(a * b, width),
        Or | And | Join => panic!("{operator:?} takes no numbers"),
    }
}
