//! The rules that decide how bytes are read: the target's, and the session's.

use std::fmt;
use std::ops::{Range, RangeInclusive};

pub use super::charset::Charset;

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

    /// A server that runs every version comment of its flavour.
    pub const fn latest(flavour: Flavour) -> Dialect {
        let version = match flavour {
            Flavour::MariaDb => 999998,
            Flavour::MySql | Flavour::TiDb => 99999,
        };
        Dialect { flavour, version }
    }

    /// Reads a version as a user gives it, such as `10.11`, `MariaDB-10.11` or `tidb`.
    pub fn assumed(text: &str) -> Dialect {
        const ONLY_MARIADBS: Range<u32> = 100000..200000;
        let mut dialect = Dialect::from_version(text);
        if dialect.version == 0 {
            let number = text.trim_start_matches(|letter: char| !letter.is_ascii_digit());
            dialect = Dialect::numbered(dialect.flavour, number);
        }
        match dialect.version {
            0 => Dialect::latest(dialect.flavour),
            version if ONLY_MARIADBS.contains(&version) && dialect.flavour == Flavour::MySql => {
                Dialect {
                    flavour: Flavour::MariaDb,
                    version,
                }
            }
            _ => dialect,
        }
    }

    /// Reads the answer to `SELECT VERSION()`, such as `10.11.6-MariaDB` or `8.0.11-TiDB-v8.5.0`.
    pub fn from_version(text: &str) -> Dialect {
        let text = text.to_ascii_lowercase();
        if let Some((_, release)) = text.split_once("tidb") {
            return Dialect::numbered(Flavour::TiDb, release.trim_start_matches(['-', 'v']));
        }
        if text.contains("mariadb") {
            // MariaDB 10 puts this before its version, for the sake of old replicas.
            return Dialect::numbered(Flavour::MariaDb, text.trim_start_matches("5.5.5-"));
        }
        Dialect::numbered(Flavour::MySql, &text)
    }

    /// MySQL 8.4 removed `LOCK TABLES … LOW_PRIORITY WRITE`.
    pub fn has_low_priority_locks(self) -> bool {
        self.flavour != Flavour::MySql || self.version < 80400
    }

    fn numbered(flavour: Flavour, number: &str) -> Dialect {
        let mut parts = number.split(|c: char| !c.is_ascii_digit());
        let mut version = 0;
        for _ in 0..3 {
            let part: u32 = parts.next().unwrap_or_default().parse().unwrap_or(0);
            version = version * 100 + part.min(99);
        }
        Dialect { flavour, version }
    }

    /// Judges the comment whose text, after `/*`, starts `rest`.
    pub fn comment(self, rest: &[u8]) -> Comment {
        const LONGEST_TIDB_MARKER: usize = 60;
        // MariaDB takes these versions for MySQL's, whose features it may lack.
        const MYSQL_ONLY_VERSIONS: RangeInclusive<u32> = 50700..=99999;
        let marker = match rest {
            [b'!', ..] => 1,
            [b'M', b'!', ..] if self.flavour == Flavour::MariaDb => 2,
            [b'T', b'!', b'[', ..] if self.flavour == Flavour::TiDb => {
                return match rest
                    .iter()
                    .take(LONGEST_TIDB_MARKER)
                    .position(|&b| b == b']')
                {
                    Some(bracket) => Comment::Runs(bracket + 1),
                    None => Comment::Plain,
                };
            }
            [b'T', b'!', ..] if self.flavour == Flavour::TiDb => return Comment::Runs(2),
            _ => return Comment::Plain,
        };
        let digits = self.version_digits(&rest[marker..]);
        let mut wanted = 0;
        for digit in digits {
            wanted = wanted * 10 + u32::from(digit - b'0');
        }
        let runs = match self.flavour {
            Flavour::TiDb => true,
            Flavour::MariaDb if marker == 1 && MYSQL_ONLY_VERSIONS.contains(&wanted) => false,
            _ => wanted <= self.version,
        };
        if runs {
            Comment::Runs(marker + digits.len())
        } else {
            Comment::Skipped
        }
    }

    /// The version at the start of a comment's text. Fewer than five digits are code, and no version.
    fn version_digits(self, text: &[u8]) -> &[u8] {
        // MySQL takes a sixth digit only before white space.
        let takes_six =
            self.flavour == Flavour::MariaDb || text.get(6).is_some_and(u8::is_ascii_whitespace);
        match text
            .iter()
            .take(6)
            .take_while(|b| b.is_ascii_digit())
            .count()
        {
            0..=4 => &[],
            6 if takes_six => &text[..6],
            _ => &text[..5],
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

/// All that tokenising depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lexing {
    pub dialect: Dialect,
    pub charset: Charset,
    pub backslash_escapes: bool,
    pub ansi_quotes: bool,
}

impl Lexing {
    /// Whether both find the same ends of strings, comments and statements in any text.
    pub fn splits_like(self, other: Lexing) -> bool {
        let without_charset = Lexing {
            charset: other.charset,
            ..self
        };
        let neither_hides_ascii = !self.charset.hides_ascii() && !other.charset.hides_ascii();
        self == other || (without_charset == other && neither_hides_ascii)
    }

    pub fn new(dialect: Dialect, charset: Charset, sql_mode: &str) -> Lexing {
        const MODES_WITH_ANSI_QUOTES: [&str; 7] = [
            "ANSI_QUOTES",
            "ANSI",
            "ORACLE",
            "POSTGRESQL",
            "MSSQL",
            "DB2",
            "MAXDB",
        ];
        let has_mode = |name: &str| {
            sql_mode
                .split(',')
                .any(|mode| mode.trim().eq_ignore_ascii_case(name))
        };
        Lexing {
            dialect,
            charset,
            backslash_escapes: !has_mode("NO_BACKSLASH_ESCAPES"),
            ansi_quotes: MODES_WITH_ANSI_QUOTES.into_iter().any(has_mode),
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
