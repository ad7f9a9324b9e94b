//! Cuts a file into tokens. The verifier hash covers these tokens, and the parser sees nothing else.

use crate::mistake::{Result, Span};

pub(crate) const MAX_NAME_BYTES: usize = 64;
/// Bounds the memory of the syntax tree.
const MAX_TOKENS: usize = 400_000;
/// Longer symbols come first.
const SYMBOLS: [&str; 35] = [
    "..=", "..", "->", "++", "==", "!=", "<=", ">=", "<<", ">>", "&&", "||", "(", ")", "[", "]",
    "{", "}", ",", ";", ":", ".", "=", "<", ">", "+", "-", "*", "&", "|", "^", "!", "/", "%", "~",
];
const KEYWORDS: [&str; 12] =
    ["as", "assert", "else", "false", "fn", "for", "if", "in", "let", "public", "secret", "true"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Name,
    Number,
    Text,
    Hex,
    /// A symbol or a keyword.
    Fixed,
    /// Stands before a `(` or `[` that starts a line, where it would otherwise continue the line above.
    LineBreak,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub(crate) kind: Kind,
    pub(crate) span: Span,
}

pub(crate) fn tokens(source: &str) -> Result<Vec<Token>> {
    crate::characters::check(source)?;
    let (mut tokens, mut at, mut starts_a_line) = (Vec::<Token>::new(), 0, false);
    while let Some(c) = source[at..].chars().next() {
        let rest = &source[at..];
        if c == '#' || c.is_ascii_whitespace() || c == '\u{a0}' {
            starts_a_line |= c == '\n';
            at += if c == '#' { rest.find('\n').unwrap_or(rest.len()) } else { c.len_utf8() };
            continue;
        }
        if starts_a_line
            && "([".contains(c)
            && tokens.last().is_some_and(|last| last.can_end_a_value(source))
        {
            tokens.push(Token { kind: Kind::LineBreak, span: Span::new(at, at) });
        }
        let (kind, length) = next_token(rest, at)?;
        let span = Span::new(at, at + length);
        if tokens.len() >= MAX_TOKENS {
            return span
                .exceed(format!("the file exceeds the limit of {MAX_TOKENS} words and symbols"));
        }
        tokens.push(Token { kind, span });
        (at, starts_a_line) = (at + length, false);
    }
    let end = source.trim_end().len();
    tokens.push(Token { kind: Kind::End, span: Span::new(end, end) });
    Ok(tokens)
}

/// Returns the kind and the length of the token that `rest` starts with. `at` is where `rest` starts in the file.
fn next_token(rest: &str, at: usize) -> Result<(Kind, usize)> {
    let word =
        &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len())];
    if rest.starts_with('"') {
        Ok((Kind::Text, quoted_length(rest, at)?))
    } else if rest.starts_with("hex\"") {
        Ok((Kind::Hex, 3 + quoted_length(&rest[3..], at + 3)?))
    } else if word.len() > MAX_NAME_BYTES {
        Span::new(at, at + word.len())
            .exceed(format!("a name or a number exceeds the limit of {MAX_NAME_BYTES} characters"))
    } else if word.starts_with(|c: char| c.is_ascii_digit()) {
        Ok((Kind::Number, word.len()))
    } else if !word.is_empty() {
        Ok((if KEYWORDS.contains(&word) { Kind::Fixed } else { Kind::Name }, word.len()))
    } else if rest.starts_with("//") || rest.starts_with("/*") {
        Span::new(at, at + 2).fail("a comment starts with #")
    } else if let Some(symbol) = SYMBOLS.iter().find(|&symbol| rest.starts_with(symbol)) {
        Ok((Kind::Fixed, symbol.len()))
    } else {
        let c = rest.chars().next().unwrap_or_default();
        Span::new(at, at + c.len_utf8()).fail(match c {
            '\'' | '\u{2018}' | '\u{2019}' | '\u{201c}' | '\u{201d}' => {
                "write text in straight double quotes".into()
            }
            '\u{fffd}' => "the file is not valid UTF-8; save it as UTF-8".into(),
            _ if c.is_ascii() => format!("{c} has no meaning here"),
            _ => format!(
                "the character U+{:04X} is allowed only in a comment or in quotes",
                u32::from(c)
            ),
        })
    }
}

/// The length of a quoted text with both its quotes. The text ends on its own line.
fn quoted_length(rest: &str, at: usize) -> Result<usize> {
    let mut is_escaped = false;
    for (length, c) in rest.char_indices().skip(1).take_while(|&(_, c)| c != '\n') {
        if c == '"' && !is_escaped {
            return Ok(length + 1);
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    Span::new(at, at + 1).fail("this quote is not closed on its line")
}

impl Token {
    fn can_end_a_value(self, source: &str) -> bool {
        self.kind != Kind::Fixed
            || [")", "]", "}", "true", "false"].contains(&self.span.text(source))
    }
}
