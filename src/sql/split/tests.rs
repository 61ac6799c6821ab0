use super::{Fault, Scanned};
use crate::sql::dialect::Charset;
use crate::sql::fixtures::{any_lexing, lexing, mysql, noise, rounds, split};

fn statements(text: &str) -> Vec<String> {
    let items = split(text.as_bytes(), 7, mysql())
        .into_iter()
        .filter(|(found, _)| matches!(found, Scanned::Statement(_)));
    items
        .map(|(_, text)| String::from_utf8(text).unwrap())
        .collect()
}

#[test]
fn seeded_splitting_is_the_same_for_any_buffer_size() {
    for seed in 0..rounds(100) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let text = noise(rng, 2500);
        let lexing = any_lexing(rng);
        let whole = split(&text, text.len(), lexing);
        for step in [1, 2, 63, rng.usize(3..5000)] {
            assert_eq!(
                split(&text, step, lexing),
                whole,
                "seed {seed}, step {step}"
            );
        }
    }
}

#[test]
fn statements_end_where_the_client_ends_them() {
    assert_eq!(
        statements("a ';' -- ;\n /*;*/ b;; # c;\nd \"\\\";\" `;\\`;5--2"),
        ["a ';' -- ;\n /*;*/ b", "d \"\\\";\" `;\\`", "5--2"]
    );
    assert_eq!(
        statements("DELIMITER //\na; b//\ndelimiter ;\nc\ndelimiter d;"),
        ["a; b", "c\ndelimiter d"]
    );
    assert_eq!(
        statements("use db\n/*!40101 a */;/*M!100100 b */;"),
        ["use db", "/*!40101 a */"]
    );
    assert_eq!(
        split(b"a '\x83\\';", 1, lexing("8.4", Charset::Sjis, ""))[0].0,
        Scanned::Statement(1)
    );
    assert_eq!(
        split(b"a '\x83\\';", 1, mysql())[0].0,
        Scanned::Fault(Fault::OpenQuote(b'\''))
    );
    assert_eq!(
        split(b"DELIMITER //\ra//\r", 1, mysql())[0].0,
        Scanned::Fault(Fault::BareReturn)
    );
    assert_eq!(
        split(b"a; \\! ls", 1, mysql())[1].0,
        Scanned::Fault(Fault::ShellEscape)
    );
}

#[test]
fn a_backslash_that_ends_a_line_starts_no_statement() {
    assert_eq!(
        statements("a;\\\nDELIMITER //\nb; \\\nc//\\"),
        ["a", "b; \\\nc"]
    );
}
