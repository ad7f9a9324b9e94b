use super::*;
use crate::tinyram::instruction::{Instruction, Op, Operand};

fn short(text: &str) -> Vec<u64> {
    assemble(text, Words::Short).unwrap().to_vec()
}

#[test]
fn encodes_as_the_specification_does() {
    #[expect(clippy::unusual_byte_groupings, reason = "they are the fields")]
    let expected = [
        0b00100_1_0011_0111_00_0000010011010010,
        0b01101_0_0000_0010_00_0000000000001111,
        0b11100_1_0101_0000_00_1111111111111110,
        0b11111_0_0000_0000_00_0000000000000001,
    ];
    assert_eq!(short("add r3, r7, 1234\ncmpe r2, r15\nstore.w -2, r5\nanswer r1"), expected);
    assert_eq!(*assemble("add r3, r7, -1", Words::Long).unwrap(), [0x24dc_0000_ffff_ffff]);
}

#[test]
fn every_instruction_decodes_to_itself() {
    for words in BOTH {
        for (op, name) in Op::ALL {
            let written = |field: &Operand| ["r1", "r2", "77"][*field as usize];
            let text = format!(
                "{name} {}",
                op.operands().iter().map(written).collect::<Vec<_>>().join(",")
            );
            let has = |field| usize::from(op.operands().contains(&field));
            let (first, second) = (has(Operand::First), 2 * has(Operand::Second));
            assert_eq!(
                Instruction::decode(assemble(&text, words).unwrap()[0], words),
                Instruction { op, is_immediate: true, first, second, last: 77 }
            );
        }
    }
}

#[test]
fn takes_labels_comments_and_any_line_ending() {
    let plain = short("jmp 8\nmov r0, 12\njmp 4");
    let text = "\u{feff}; TinyRAM V=2.000 M=vn W=16 K=16\n\n\tjmp _b ; a: b\n_a:\n mov\tr0 ,_end\n_b: jmp _a\n_end:";
    for ending in ["\n", "\r", "\r\n"] {
        assert_eq!(short(&text.replace('\n', ending)), plain);
    }
    assert_eq!(short("mov r0, 65537"), short("mov r0, 1"));
    assert_eq!(short("mov r0, -100000000000000000000000000000001"), short("mov r0, 65535"));
}

#[test]
fn an_error_gives_its_line_and_quotes_nothing() {
    for (line, why) in [
        ("hunter2 r1", "no instruction has this name"),
        ("add r1, r2", "write the instruction as \"add rN, rN, A\""),
        ("mov r1 5", "write the instruction as \"mov rN, A\""),
        ("answer", "write the instruction as \"answer A\""),
        ("mov r16, 1", "operand 1 must be a register"),
        ("store.w r1, 5", "operand 2 must be a register"),
        ("mov r1, hunter2", "operand 2 is not a register, a decimal number or a label"),
        ("mov r1, -", "operand 2 is not"),
        ("jmp _hunter2", "operand 1 is a label that is not defined"),
        ("hunter2: answer 0", "a label must be an underscore"),
        ("_a: answer 0", "this label is already defined on line 1"),
    ] {
        let error = assemble(&format!("_a: mov r0, 0\r\n\r{line}"), Words::Short).unwrap_err();
        assert!(error.starts_with("line 3 of the program: ") && error.contains(why), "{error}");
        assert!(!error.contains("hunter2"));
    }
    let error = |text: &str| assemble(text, Words::Short).unwrap_err();
    for other in ["V=2.000 M=vn W=32 K=16", "V=2.000 M=hv W=16 K=16", "V=1.000 W=16 K=16"] {
        assert!(
            error(&format!("; TinyRAM {other}\nanswer 0"))
                .contains("line 1 of the program: the header names another")
        );
    }
    assert_eq!(error("; nothing\n_a:"), "the program has no instruction");
    assert_eq!(short(&"answer 0\n".repeat(16384)).len(), 16384);
    assert!(error(&"answer 0\n".repeat(16385)).starts_with("line 16385"));
}
