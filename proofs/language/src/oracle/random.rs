//! Random programs that are well typed, and inputs for them.

use fastrand::Rng;
use serde_json::json;

/// Every program starts with these lines. The public value `all` keeps each input in use.
const PRELUDE: &str = "\
secret n8: u8
public m8: u8
secret n16: u16
secret n32: u32
secret n64: u64
secret p: bool
secret s: bytes[4]
secret t: bytes[..5]
secret list: [u8; 3]
public all = be(n8 ^ m8 ^ list[0] ^ p as u8) ++ be(n16) ++ be(n32 ^ len(t)) ++ be(n64) ++ s
fn lower(x: u8, y: u8) -> u8 { if x < y { x } else { assert y != 7 y } }
fn weak(x: bytes[8]) -> bytes[4] { be(wrapping_add(from_be(x[..4]), rotate_right(from_le(x[4..]), 3))) }
let v8 = n8
let v16 = n16
let v32: u32 = 3
let v64 = n64
let q = p
let w = t
";

struct Writer {
    random: Rng,
    /// Whether the counter `i` is in scope.
    is_in_a_loop: bool,
}

/// Writes a program from a seed. About half of all runs of such programs fail somewhere.
pub fn random_program(seed: u64) -> String {
    let mut writer = Writer { random: Rng::with_seed(seed), is_in_a_loop: false };
    let statements: String = (0..writer.random.usize(1..4)).map(|_| writer.statement(2)).collect();
    let (number, flag, string) = (writer.number(16, 1), writer.boolean(2), writer.string(1));
    format!(
        "{PRELUDE}{statements}public number = {number}\npublic flag = {flag}\npublic size = len({string})\n\
         public state = [v8 as u64, v16 as u64, v32 as u64, v64, q as u64, len(w) as u64, (w == t) as u64]\n"
    )
}

/// Writes an input for any random program. Small numbers and repeated bytes keep many runs from failing.
pub fn random_input(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let mut number = |width: u32| match random.u8(..8) {
        0 => u64::MAX >> (64 - width),
        1 => random.u64(..) >> (64 - width),
        _ => random.u64(..4),
    };
    let [n8, m8, n16, n32, n64, p, length] = [8, 8, 16, 32, 64, 8, 8].map(&mut number);
    let bytes: Vec<_> = (0..12).map(|_| number(8) as u8).collect();
    let (s, t) = (
        hex::encode(&bytes[..4]),
        hex::encode(&bytes[4..][..(length as usize + bytes[0] as usize) % 6]),
    );
    json!({ "n8": n8, "m8": m8, "n16": n16, "n32": n32, "n64": n64, "p": p % 2 == 0, "s": s, "t": t, "list": bytes[9..] }).to_string()
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn width(&mut self) -> u32 {
        self.pick(&[8, 8, 16, 32, 64])
    }

    fn statement(&mut self, depth: u32) -> String {
        let width = self.width();
        match self.random.u8(..if depth == 0 { 6 } else { 9 }) {
            0 | 1 => format!("v{width} = {}\n", self.number(width, 2)),
            2 => format!("q = {}\n", self.boolean(2)),
            3 => format!(
                "w = if {} {{ {} }} else {{ w }}\n",
                self.boolean(1),
                self.pick(&["s", "hex\"0001\"", "\"\""])
            ),
            4 => format!("assert {} || {}\n", self.boolean(2), self.boolean(1)),
            5 => format!(
                "assert contains({}, {})\n",
                self.string(1),
                self.pick(&["w", "be(n8)", "hex\"00\"", "s[1..3]"])
            ),
            6 => format!("if {} {{\n{}}}\n", self.boolean(1), self.statement(depth - 1)),
            7 => format!(
                "if {} {{\n{}}} else {{\n{}}}\n",
                self.boolean(1),
                self.statement(depth - 1),
                self.statement(depth - 1)
            ),
            _ => {
                let was_in_a_loop = std::mem::replace(&mut self.is_in_a_loop, true);
                let body = self.statement(depth - 1);
                self.is_in_a_loop = was_in_a_loop;
                format!("for i in {} {{\n{body}}}\n", self.pick(&["0..3", "1..=2", "2..2"]))
            }
        }
    }

    /// An operand that may be a literal, for beside one that has a type.
    fn operand(&mut self, width: u32, depth: u32) -> String {
        match self.random.u8(..4) {
            0 if self.is_in_a_loop => "i".into(),
            0 | 1 => self.pick(&["0", "1", "2", "3", "0x80", "255"]).into(),
            _ => self.number(width, depth),
        }
    }

    fn number(&mut self, width: u32, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            let name = self.pick(&["n", "v", if width == 8 { "m" } else { "v" }]);
            return format!("{name}{width}");
        };
        let (a, other_width) = (self.number(width, depth), self.width());
        match self.random.u8(..11) {
            0..3 => format!(
                "({a} {} {})",
                self.pick(&["+", "+", "-", "*", "&", "|", "^"]),
                self.operand(width, depth)
            ),
            3 => format!("({a} {} {})", self.pick(&["<<", ">>"]), self.random.u32(..width)),
            4 => format!("({} as u{width})", self.number(other_width, depth)),
            5 => format!(
                "(if {} {{ {a} }} else {{ {} }})",
                self.boolean(depth),
                self.number(width, depth)
            ),
            6 => format!("wrapping_add(!{a}, {})", self.operand(width, depth)),
            7 => format!(
                "from_{}(be({a}.rotate_right({})))",
                self.pick(&["be", "le"]),
                self.random.u32(..width)
            ),
            8 => format!(
                "({}[{}] as u{width})",
                self.pick(&["s", "t", "w", "list", "(t ++ s)"]),
                self.number(other_width, depth)
            ),
            9 => format!(
                "(lower({}, {}) as u{width})",
                self.number(8, depth),
                self.operand(8, depth)
            ),
            _ => format!("[{a}, {}][{} as u8]", self.operand(width, depth), self.boolean(depth)),
        }
    }

    fn boolean(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.pick(&["p", "q", "p", "q", "true", "false"]).into();
        };
        let width = self.width();
        match self.random.u8(..8) {
            0..3 => {
                let operator = self.pick(&["==", "!=", "<", "<=", ">", ">="]);
                format!("({} {operator} {})", self.number(width, depth), self.operand(width, depth))
            }
            3 | 4 => format!(
                "({} {} {})",
                self.boolean(depth),
                self.pick(&["&&", "||", "&&", "||", "^", "==", "|"]),
                self.boolean(depth + 1)
            ),
            5 => format!("!{}", self.boolean(depth + 1)),
            6 => format!("(w {} {})", self.pick(&["==", "!="]), self.string(depth)),
            _ => format!("contains({}, {})", self.string(depth), self.string(0)),
        }
    }

    /// Bytes of any type.
    fn string(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self
                .pick(&["s", "t", "w", "w", "s[1..=2]", "hex\"00\"", "\"\"", "(s ^ le(n32))"])
                .into();
        };
        match self.random.u8(..8) {
            0..4 => format!("({} ++ {})", self.string(depth), self.string(depth)),
            4 => format!("(if {} {{ w }} else {{ {} }})", self.boolean(depth), self.string(depth)),
            5 => format!("merkle_root(weak, s, [be(n32), s], {})", self.number(8, depth)),
            _ => self.string(depth),
        }
    }
}
