//! What the tests of this layer share.

use super::dialect::{Charset, Dialect, Lexing};
use super::split::{Delimiter, Scanned, Splitter};

pub fn lexing(version: &str, charset: Charset, mode: &str) -> Lexing {
    Lexing::new(Dialect::from_version(version), charset, mode)
}

pub fn mariadb() -> Lexing {
    lexing("10.11.6-MariaDB", Charset::Utf8, "")
}

pub fn mysql() -> Lexing {
    lexing("8.4.2", Charset::Utf8, "")
}

/// Feeds the splitter `step` more bytes whenever it asks.
pub fn split(text: &[u8], step: usize, lexing: Lexing) -> Vec<(Scanned, Vec<u8>)> {
    let mut splitter = Splitter::new(Delimiter::SEMICOLON);
    let mut items = Vec::new();
    let mut start = 0;
    let mut at = 0;
    let mut filled = 0;
    loop {
        let (used, found) = splitter.scan(&text[at..filled], filled == text.len(), lexing);
        at += used;
        match found {
            None => {
                assert!(filled < text.len(), "it asks for more after the end");
                filled = text.len().min(filled + step);
                continue;
            }
            Some(Scanned::End) => return items,
            Some(Scanned::Nothing) => {}
            Some(Scanned::Statement(end)) => {
                items.push((Scanned::Statement(end), text[start..at - end].to_vec()))
            }
            Some(other) => items.push((other, text[start..at].to_vec())),
        }
        assert!(at > start, "it makes no progress");
        start = at;
    }
}

const PIECES: &str = "'~\"~`~\\~\\'~;~;~;\n~\n~\r\n~ ~ ~ ~--~-- ~#~/*~*/~/*!40101 ~/*!99999 ~/*M!100100 ~/*T![x] ~//~$$~\
    \nDELIMITER //\n~\ndelimiter ;\n~\nDELIMITER $$\n~use c~source x~(~(~)~)~,~,~.~=~@~@@~@a~1~0x1F~-1e5~NULL~_binary ~t~c.t~é~\
    INSERT INTO t VALUES ~INSERT INTO t (a,b) VALUES (1,'x')~CREATE TABLE t (~CREATE TABLE t (a int, KEY k (a)~KEY ~\
    PRIMARY KEY ~CONSTRAINT ~FOREIGN KEY (a) REFERENCES ~ALTER TABLE t ~ADD ~RENAME ~TO ~SET ~SET NAMES ~CONCAT(~IF(~\
    CREATE TRIGGER g ~ON ~BEGIN ~END ~DEFINER=~CREATE ~VIEW ~DROP TABLE ~LOAD DATA LOCAL INFILE 'f' INTO TABLE t ~\
    IGNORE ~DO SETVAL(~SELECT ~FROM ~COLLATE ~ENGINE~\\\n~CREATE PROCEDURE p() ~IF a THEN ~END IF~CASE ~WHEN ~l: ~DECLARE EXIT HANDLER FOR ~\
    LOCK TABLES t ~WRITE";

pub fn noise(rng: &mut fastrand::Rng, pieces: usize) -> Vec<u8> {
    let all: Vec<&str> = PIECES.split('~').collect();
    let mut text = Vec::new();
    for _ in 0..pieces {
        match rng.u8(..20) {
            0 => text.push(rng.u8(..)),
            _ => text.extend(all[rng.usize(..all.len())].as_bytes()),
        }
    }
    text
}

pub fn any_lexing(rng: &mut fastrand::Rng) -> Lexing {
    let version = ["8.4.2", "10.11.6-MariaDB", "8.0.11-TiDB-v8.5.0"][rng.usize(..3)];
    let charset = [Charset::Utf8, Charset::Latin1, Charset::Sjis, Charset::Gbk][rng.usize(..4)];
    lexing(
        version,
        charset,
        ["", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES"][rng.usize(..3)],
    )
}

pub fn rounds(quick: u64) -> u64 {
    if std::env::var_os("RESTOW_SOAK").is_some() {
        quick * 200
    } else {
        quick
    }
}
