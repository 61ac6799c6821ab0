//! The rules that decide how bytes are read: the target's, and the session's.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flavour {
    MySql,
    MariaDb,
    TiDb,
}

/// A server's flavour and its version as version comments count it: 8.4.2 is 80402.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dialect {
    pub flavour: Flavour,
    pub version: u32,
}

/// What follows `/*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comment {
    Plain,
    /// A version comment that this server skips.
    Skipped,
    /// A version comment that this server runs; its code starts this many bytes after `/*`.
    Runs(usize),
}

impl Dialect {
    pub const MYSQL: Dialect = Dialect {
        flavour: Flavour::MySql,
        version: 80400,
    };

    /// Reads the answer to `SELECT VERSION()`, such as `10.11.6-MariaDB` or `8.0.11-TiDB-v8.5.0`.
    pub fn from_version(text: &str) -> Dialect {
        let text = text.to_ascii_lowercase();
        let (flavour, number) = match text.split_once("tidb") {
            Some((_, release)) => (Flavour::TiDb, release.trim_start_matches(['-', 'v'])),
            None if text.contains("mariadb") => {
                (Flavour::MariaDb, text.trim_start_matches("5.5.5-"))
            }
            None => (Flavour::MySql, text.as_str()),
        };
        let mut parts = number
            .split(|c: char| !c.is_ascii_digit())
            .map(|n| n.parse().unwrap_or(0).min(99));
        let version = (0..3).fold(0, |sum: u32, _| sum * 100 + parts.next().unwrap_or(0));
        Dialect { flavour, version }
    }

    /// Judges the comment whose text, after `/*`, starts `rest`.
    pub fn comment(self, rest: &[u8]) -> Comment {
        let marker = match (self.flavour, rest) {
            (_, [b'!', ..]) => 1,
            (Flavour::MariaDb, [b'M', b'!', ..]) => 2,
            (Flavour::TiDb, [b'T', b'!', b'[', ..]) => {
                return rest
                    .iter()
                    .take(60)
                    .position(|&b| b == b']')
                    .map_or(Comment::Plain, |i| Comment::Runs(i + 1));
            }
            (Flavour::TiDb, [b'T', b'!', ..]) => return Comment::Runs(2),
            _ => return Comment::Plain,
        };
        let rest = &rest[marker..];
        let digits = match rest
            .iter()
            .take(6)
            .take_while(|b| b.is_ascii_digit())
            .count()
        {
            0..=4 => return Comment::Runs(marker),
            // MySQL takes a sixth digit only before white space.
            6 if self.flavour == Flavour::MariaDb
                || rest.get(6).is_some_and(u8::is_ascii_whitespace) =>
            {
                6
            }
            _ => 5,
        };
        let wanted = rest[..digits]
            .iter()
            .fold(0, |sum, b| sum * 10 + u32::from(b - b'0'));
        let runs = match self.flavour {
            Flavour::TiDb => true,
            Flavour::MariaDb if marker == 1 && (50700..=99999).contains(&wanted) => false,
            _ => wanted <= self.version,
        };
        if runs {
            Comment::Runs(marker + digits)
        } else {
            Comment::Skipped
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.flavour {
            Flavour::MySql => "MySQL",
            Flavour::MariaDb => "MariaDB",
            Flavour::TiDb => "TiDB",
        };
        write!(
            f,
            "{name} {}.{}",
            self.version / 10000,
            self.version / 100 % 100
        )
    }
}

/// A client character set, as far as it matters for finding quotes and reading names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Charset {
    Utf8,
    Binary,
    Latin1,
    Sjis,
    Gbk,
    Big5,
    /// Any other: no byte of a wide character looks like ASCII punctuation.
    Other,
}

impl Charset {
    pub fn named(name: &str) -> Charset {
        match name.to_ascii_lowercase().as_str() {
            "utf8" | "utf8mb3" | "utf8mb4" | "default" => Charset::Utf8,
            "binary" => Charset::Binary,
            "latin1" => Charset::Latin1,
            "sjis" | "cp932" => Charset::Sjis,
            "gbk" | "gb18030" => Charset::Gbk,
            "big5" => Charset::Big5,
            _ => Charset::Other,
        }
    }

    /// Whether the second byte of a character can be a backslash or a backtick.
    pub fn hides_ascii(self) -> bool {
        matches!(self, Charset::Sjis | Charset::Gbk | Charset::Big5)
    }

    /// How many bytes to step over at the start of `text`, so as not to land inside such a character.
    pub fn width(self, text: &[u8]) -> usize {
        match (self, text) {
            (Charset::Sjis, [0x81..=0x9F | 0xE0..=0xFC, 0x40..=0x7E | 0x80..=0xFC, ..])
            | (Charset::Gbk, [0x81..=0xFE, 0x40..=0x7E | 0x80..=0xFE, ..])
            | (Charset::Big5, [0xA1..=0xF9, 0x40..=0x7E | 0xA1..=0xFE, ..]) => 2,
            _ => 1,
        }
    }

    /// The reverse of `decode`.
    pub fn encode(self, text: &str) -> Vec<u8> {
        if self == Charset::Latin1 {
            text.chars()
                .map(|c| u8::try_from(c).unwrap_or(b'?'))
                .collect()
        } else {
            text.into()
        }
    }

    /// A name as the server will store it, if that can be known.
    pub fn decode(self, name: Vec<u8>) -> Option<String> {
        match self {
            _ if name.is_ascii() => String::from_utf8(name).ok(),
            Charset::Utf8 | Charset::Binary => String::from_utf8(name).ok(),
            // The server's latin1 is ISO 8859-1 outside this range.
            Charset::Latin1 if !name.iter().any(|b| (0x80..0xA0).contains(b)) => {
                Some(name.into_iter().map(char::from).collect())
            }
            _ => None,
        }
    }
}

/// All that tokenising depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lexing {
    pub dialect: Dialect,
    pub charset: Charset,
    pub backslash_escapes: bool,
    pub ansi_quotes: bool,
}

impl Lexing {
    pub fn new(dialect: Dialect, charset: Charset, sql_mode: &str) -> Lexing {
        let has = |names: &[&str]| {
            sql_mode.split(',').any(|mode| {
                names
                    .iter()
                    .any(|name| mode.trim().eq_ignore_ascii_case(name))
            })
        };
        Lexing {
            dialect,
            charset,
            backslash_escapes: !has(&["NO_BACKSLASH_ESCAPES"]),
            ansi_quotes: has(&[
                "ANSI_QUOTES",
                "ANSI",
                "ORACLE",
                "POSTGRESQL",
                "MSSQL",
                "DB2",
                "MAXDB",
            ]),
        }
    }

    pub fn quotes_a_name(self, quote: u8) -> bool {
        quote == b'`' || (quote == b'"' && self.ansi_quotes)
    }

    /// Looks for the closing `quote` from `at` on. `Ok` is the place after it. `Err` is the first place
    /// at or past `limit` that is not inside an escape or a character, where the search can go on.
    /// A doubled quote counts as a close; the caller sees it open again.
    #[inline]
    pub fn close_quote(
        self,
        text: &[u8],
        mut at: usize,
        limit: usize,
        quote: u8,
    ) -> Result<usize, usize> {
        let escape = if self.backslash_escapes && !self.quotes_a_name(quote) {
            b'\\'
        } else {
            quote
        };
        while at < limit {
            if !self.charset.hides_ascii() {
                match memchr::memchr2(quote, escape, &text[at..limit]) {
                    Some(i) => at += i,
                    None => return Err(limit),
                }
            }
            match text[at] {
                b if b == quote => return Ok(at + 1),
                b if b == escape => at += 2,
                _ => at += self.charset.width(&text[at..]),
            }
        }
        Err(at.min(text.len()))
    }
}
