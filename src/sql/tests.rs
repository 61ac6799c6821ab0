use super::dialect::{Comment, Dialect, Flavour};
use super::edit::Rewriter;
use super::fixtures::{any_lexing, mysql, noise, rounds};
use super::names::{quote_name, quote_text};
use super::parse::{Class, Statement, classify, is_cut, label, mentions};

#[test]
fn seeded_noise_never_panics_or_hangs_the_parsers() {
    let rewriter = Rewriter {
        renames: vec![("c".into(), "d".into())],
        skip_definer: true,
        disable_events: true,
        ..Rewriter::default()
    };
    let mut understood = 0;
    for seed in 0..rounds(30_000) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let pieces = rng.usize(1..12);
        let text = noise(rng, pieces);
        let lexing = any_lexing(rng);
        let _ = (
            is_cut(&text, lexing),
            label(&text, lexing),
            mentions(&text, lexing),
            rewriter.apply(&text, lexing),
        );
        let statement = classify(&text, lexing);
        if let Statement::Insert(head, values) = &statement {
            assert_eq!(
                head.row_ranges(&text, lexing).len() as u64,
                values.rows,
                "seed {seed}"
            );
        }
        understood += u64::from(!matches!(
            statement,
            Statement::NotSql | Statement::Other(Class::Unknown, _)
        ));
    }
    assert!(understood > 500, "the noise hardly reaches the parsers");
}

#[test]
fn version_comments_follow_the_targets_rule() {
    let servers =
        ["8.4.2", "5.5.5-10.11.6-MariaDB-log", "8.0.11-TiDB-v8.5.0"].map(Dialect::from_version);
    assert_eq!(
        servers.map(|server| (server.flavour, server.version)),
        [
            (Flavour::MySql, 80402),
            (Flavour::MariaDb, 101106),
            (Flavour::TiDb, 80500)
        ]
    );
    for (comment, expected) in [
        ("! x", [true, true, true]),
        ("!50699 x", [true, true, true]),
        ("!80000 x", [true, false, true]),
        ("!99999 x", [false, false, true]),
        ("!100100 x", [false, true, true]),
        ("M!80000 x", [false, true, false]),
        ("M!999999 x", [false, false, false]),
        ("T![auto_rand] x", [false, false, true]),
        (" x", [false, false, false]),
    ] {
        assert_eq!(
            servers.map(|server| matches!(server.comment(comment.as_bytes()), Comment::Runs(_))),
            expected,
            "{comment}"
        );
    }
}

#[test]
fn text_stays_text() {
    assert_eq!(quote_name("a`; DROP"), "`a``; DROP`");
    assert_eq!(
        [quote_text("a b"), quote_text("'\\")],
        ["'a b'", "_utf8mb4 X'275C'"]
    );
    assert_eq!(label(b"SET PASSWORD='x'", mysql()), "SET PASSWORD");
}
