//! Builds the syntax tree, by recursive descent. The result depends on the tokens alone.

mod expressions;
mod literals;

use crate::lexer::{Kind, Token};
use crate::mistake::{Result, Span};
use crate::syntax::{Block, File, Function, Name, Statement, TypeKind, TypeSyntax};

/// How deep brackets, blocks, types and calls may nest.
pub(crate) const MAX_DEPTH: usize = 64;

struct Parser<'a, 't> {
    source: &'a str,
    /// The tokens that are left. The last one is [`Kind::End`], which is never taken.
    tokens: &'t [Token],
    /// The span of the token that was taken last.
    last: Span,
    depth: usize,
}

/// Returns the tokens after the `version` line, if there is one.
pub(crate) fn without_version<'t>(source: &str, tokens: &'t [Token]) -> Result<&'t [Token]> {
    match tokens {
        [word, number, rest @ ..]
            if word.span.text(source) == "version" && number.kind == Kind::Number =>
        {
            match number.span.text(source) {
                "1" => Ok(rest),
                other => number
                    .span
                    .fail(format!("this release reads version 1 of the language, not {other}")),
            }
        }
        _ => Ok(tokens),
    }
}

pub(crate) fn parse<'a>(source: &'a str, tokens: &[Token]) -> Result<File<'a>> {
    let mut parser = Parser { source, tokens, last: Span::default(), depth: 0 };
    let mut file = File { functions: Vec::new(), statements: Vec::new() };
    while parser.skip_separators().kind != Kind::End {
        if parser.take("fn") {
            file.functions.push(parser.function()?);
        } else if parser.take("secret") {
            file.statements.push(parser.secret()?);
        } else if parser.take("public") {
            file.statements.push(parser.public()?);
        } else {
            file.statements.push(parser.statement()?);
        }
    }
    Ok(file)
}

impl<'a> Parser<'a, '_> {
    fn next_text(&self) -> &'a str {
        self.tokens[0].span.text(self.source)
    }

    fn advance(&mut self) {
        (self.last, self.tokens) = (self.tokens[0].span, &self.tokens[1..]);
    }

    /// Takes the next token if it is this symbol or keyword.
    fn take(&mut self, text: &str) -> bool {
        let matches = self.next_text() == text;
        if matches {
            self.advance();
        }
        matches
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.take(text) { Ok(()) } else { self.unexpected(&format!("`{text}`")) }
    }

    fn unexpected<T>(&self, wanted: &str) -> Result<T> {
        let Token { kind, span } = self.tokens[0];
        span.fail(match (kind, self.next_text()) {
            (_, "/" | "%") => "the language has no division or remainder".into(),
            (_, "~") => "write `!` to invert the bits of a number".into(),
            (_, "=") if wanted == "a value" => {
                "expected a value, found `=`; compare with `==`, and add with `x = x + 1`".into()
            }
            (Kind::Number, _) if self.last.text(self.source) == "." => {
                "the language has only whole numbers".into()
            }
            (_, word @ ("and" | "or" | "not")) => {
                format!("there is no `{word}`; write `&&`, `||` or `!`")
            }
            (_, "const") => "there is no `const`; a `let` can hold a constant".into(),
            (_, "return") => "there is no `return`; a function gives its last expression".into(),
            (Kind::End, _) => format!("expected {wanted}, but the file ends"),
            (Kind::LineBreak, _) => format!("expected {wanted}, but a new line starts"),
            (Kind::Text | Kind::Hex, _) => format!("expected {wanted}, found a quoted text"),
            (_, found) => format!("expected {wanted}, found `{found}`"),
        })
    }

    /// Skips the separators between statements, which are optional. Returns the next token.
    fn skip_separators(&mut self) -> Token {
        while self.tokens[0].kind == Kind::LineBreak || self.next_text() == ";" {
            self.advance();
        }
        self.tokens[0]
    }

    fn deeper(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return self
                .last
                .exceed(format!("the nesting exceeds the limit of {MAX_DEPTH} levels"));
        }
        Ok(())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.deeper()?;
        let parsed = parse(self)?;
        self.depth -= 1;
        Ok(parsed)
    }

    /// Parses items with commas between them, and then `close`.
    fn list<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(item(self)?);
            if !self.take(",") && self.next_text() != close {
                return self.unexpected(&format!("`,` or `{close}`"));
            }
        }
        Ok(items)
    }

    fn name(&mut self) -> Result<Name<'a>> {
        let (Token { kind, span }, text) = (self.tokens[0], self.next_text());
        if kind != Kind::Name {
            return self.unexpected("a name");
        }
        self.advance();
        Ok(Name { text, span })
    }

    fn typed_name(&mut self) -> Result<(Name<'a>, TypeSyntax<'a>)> {
        let name = self.name()?;
        self.expect(":")?;
        Ok((name, self.ty()?))
    }

    fn function(&mut self) -> Result<Function<'a>> {
        let name = self.name()?;
        self.expect("(")?;
        let parameters = self.list(")", Self::typed_name)?;
        let result = self.take("->").then(|| self.ty()).transpose()?;
        Ok(Function { name, parameters, result, body: self.block()? })
    }

    fn secret(&mut self) -> Result<Statement<'a>> {
        let (name, ty) = self.typed_name()?;
        Ok(Statement::Input { name, ty: ty.into(), is_public: false })
    }

    fn public(&mut self) -> Result<Statement<'a>> {
        let name = self.name()?;
        match (self.annotation()?, self.take("=")) {
            (ty, true) => {
                Ok(Statement::Define { name, ty, value: self.expression()?, is_public: true })
            }
            (Some(ty), false) => Ok(Statement::Input { name, ty, is_public: true }),
            (None, false) => self.unexpected("`:` and a type, or `=` and a value"),
        }
    }

    fn annotation(&mut self) -> Result<Option<Box<TypeSyntax<'a>>>> {
        self.take(":").then(|| self.ty().map(Box::new)).transpose()
    }

    fn statement(&mut self) -> Result<Statement<'a>> {
        let (first, text) = (self.tokens[0], self.next_text());
        let second = self.tokens.get(1).map(|token| (token.kind, token.span.text(self.source)));
        if self.take("let") {
            let name = self.name()?;
            if name.text == "mut" && self.tokens[0].kind == Kind::Name {
                return name.span.fail("leave out `mut`: any `let` can be assigned again");
            }
            let ty = self.annotation()?;
            self.expect("=")?;
            Ok(Statement::Define { name, ty, value: self.expression()?, is_public: false })
        } else if self.take("assert") {
            let condition = self.expression()?;
            if self.take(",") {
                return self.last.fail("`assert` takes no message; write a comment after #");
            }
            Ok(Statement::Assert(condition))
        } else if self.take("for") {
            let name = self.name()?;
            self.expect("in")?;
            let start = self.expression()?;
            if self.next_text() == "{" {
                return start.span.fail("`for` takes a range, as in `for i in 0..len(list)`");
            }
            let range = self.range_from(Some(start), "")?;
            Ok(Statement::For(name, range.into(), self.block()?))
        } else if ["fn", "public", "secret"].contains(&text) {
            first.span.fail(format!("`{text}` cannot be inside braces"))
        } else if first.kind == Kind::Name && second == Some((Kind::Fixed, "=")) {
            let name = self.name()?;
            self.advance();
            Ok(Statement::Assign(name, self.expression()?))
        } else if first.kind == Kind::Name && matches!(second, Some((Kind::Name | Kind::Number, _)))
        {
            self.unexpected("secret, public, let, assert, if, for or fn")
        } else {
            let value = self.statement_expression()?;
            if self.next_text() == "=" {
                return value.span.fail("only a whole variable can be assigned");
            }
            Ok(Statement::Expr(value))
        }
    }

    fn block(&mut self) -> Result<Block<'a>> {
        self.expect("{")?;
        let (start, mut statements) = (self.last, Vec::new());
        self.deeper()?;
        while self.skip_separators().kind != Kind::End && self.next_text() != "}" {
            statements.push(self.statement()?);
        }
        self.depth -= 1;
        self.expect("}")?;
        Ok(Block { statements: statements.into(), span: start.to(self.last) })
    }

    fn number_type(&mut self) -> Option<usize> {
        [("u8", 8), ("u16", 16), ("u32", 32), ("u64", 64)]
            .into_iter()
            .find(|(name, _)| self.take(name))
            .map(|it| it.1)
    }

    fn ty(&mut self) -> Result<TypeSyntax<'a>> {
        let start = self.tokens[0].span;
        let kind = if self.take("bool") {
            TypeKind::Bool
        } else if let Some(width) = self.number_type() {
            if self.next_text() == "[" {
                return start
                    .fail(format!("write an array as [u{width}; N], and bytes as bytes[N]"));
            }
            TypeKind::Number(width)
        } else if self.take("bytes") {
            if !self.take("[") {
                return start
                    .fail("give a length, as in bytes[32], or an upper limit, as in bytes[..32]");
            }
            let kind = if self.take("..") { TypeKind::BytesUpTo } else { TypeKind::Bytes };
            let size = self.nested(Self::expression)?;
            self.expect("]")?;
            kind(size)
        } else if self.take("[") {
            let item = self.nested(Self::ty)?;
            self.expect(";")?;
            let count = self.nested(Self::expression)?;
            self.expect("]")?;
            TypeKind::Array(item.into(), count)
        } else {
            return self
                .unexpected("a type (bool, u8, u16, u32, u64, bytes[N], bytes[..N] or [TYPE; N])");
        };
        Ok(TypeSyntax { kind, span: start.to(self.last) })
    }
}
