//! Statements that carry rows: `INSERT … VALUES` and `LOAD DATA LOCAL`.

use std::ops::Range;

use super::cursor::Parser;
use crate::sql::dialect::Lexing;
use crate::sql::lexer::{Kind, Token};
use crate::sql::names::{Name, NameHash};

/// Words before a bracket that read no table and no session state, and change nothing.
const PURE: &str = "CONVERT CAST UNHEX HEX FROM_BASE64 CONCAT CONCAT_WS CHAR NCHAR BINARY DECIMAL LOWER UPPER TRIM \
    REPEAT REPLACE LPAD RPAD MD5 SHA1 SHA2 NULLIF IFNULL COALESCE IF NOW CURDATE CURTIME CURRENT_TIMESTAMP \
    UTC_TIMESTAMP UNIX_TIMESTAMP FROM_UNIXTIME STR_TO_DATE DATE TIME TIMESTAMP UUID UUID_TO_BIN INET_ATON \
    INET6_ATON JSON_OBJECT JSON_ARRAY JSON_QUOTE POINT ST_GEOMFROMTEXT ST_GEOMFROMWKB ST_POINTFROMTEXT GEOMFROMTEXT \
    GEOMFROMWKB CONV ROUND FLOOR CEIL ABS LENGTH SUBSTR SUBSTRING LEFT RIGHT DATE_ADD DATE_SUB DATE_FORMAT SYSDATE SHA \
    PASSWORD TO_BASE64 COMPRESS VEC_FROMTEXT STRING_TO_VECTOR";

/// What becomes of a row whose key is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDuplicate {
    Fail,
    Ignore,
    Replace,
}

/// All of an `INSERT` before its first row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub table: Name,
    pub on_duplicate: OnDuplicate,
    /// `None` is all columns, in the table's order.
    pub columns: Option<Vec<NameHash>>,
    /// Where that list stands, with its brackets.
    pub column_list: Range<usize>,
    /// Where the first row's bracket stands.
    pub length: usize,
    pub in_version_comment: bool,
}

/// A set of positions in a row. The last bit stands for every position from there on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Positions(u64);

impl Positions {
    pub const ALL: Positions = Positions(u64::MAX);

    fn add(&mut self, position: usize) {
        self.0 |= 1 << position.min(63);
    }

    pub fn has(self, position: usize) -> bool {
        self.0 & 1 << position.min(63) != 0
    }
}

/// What is known about the rows of one or more statements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Values {
    pub rows: u64,
    /// Where some row may have NULL or a default.
    pub maybe_null: Positions,
    /// Where some row has anything but a positive whole number. An unsigned column may store -1 as 0.
    pub maybe_zero: Positions,
    /// Whether any row has more than literals, or comments around them.
    pub computed: bool,
}

impl Values {
    pub fn add(&mut self, other: Values) {
        self.rows += other.rows;
        self.maybe_null.0 |= other.maybe_null.0;
        self.maybe_zero.0 |= other.maybe_zero.0;
        self.computed |= other.computed;
    }
}

/// Reads `INSERT` or `REPLACE` up to the table's name.
pub(super) fn target(parser: &mut Parser) -> Option<(Name, OnDuplicate)> {
    let replace = parser.one_of("INSERT REPLACE")?.is("REPLACE");
    parser.one_of("LOW_PRIORITY HIGH_PRIORITY DELAYED");
    let on_duplicate = match (replace, parser.words("IGNORE")) {
        (true, _) => OnDuplicate::Replace,
        (false, true) => OnDuplicate::Ignore,
        (false, false) => OnDuplicate::Fail,
    };
    parser.words("INTO");
    Some((parser.name()?, on_duplicate))
}

impl Head {
    pub fn parse(text: &[u8], lexing: Lexing) -> Option<Head> {
        let mut parser = Parser::new(text, lexing);
        // Delayed rows are written later, by another thread of the server.
        if parser.clone().nth(1)?.is("DELAYED") {
            return None;
        }
        let (table, on_duplicate) = target(&mut parser)?;
        let (mut columns, list_start) = (None, parser.peek()?.start);
        if parser.symbol(b'(') {
            let columns = columns.insert(Vec::new());
            while !parser.symbol(b')') {
                columns.push(NameHash::of(&parser.name()?.name));
                parser.symbol(b',');
            }
        }
        let column_list = list_start..parser.one_of("VALUES VALUE")?.start;
        let open = parser.peek().filter(|token| token.is_symbol(b'('))?;
        Some(Head {
            table,
            on_duplicate,
            columns,
            column_list,
            length: open.start,
            in_version_comment: open.in_version_comment,
        })
    }

    /// Surveys the rows after this head. `None` if they, or a clause after them, can read or change
    /// anything but their own table.
    pub fn values(&self, text: &[u8], lexing: Lexing) -> Option<Values> {
        let mut values = Values::default();
        let literal = !self.in_version_comment
            && literals(&text[self.length..], lexing, |position, literal, raw| {
                values.rows += u64::from(position == 0);
                if literal == Literal::Null {
                    values.maybe_null.add(position);
                }
                if !values.maybe_zero.has(position) && !is_positive_integer(raw) {
                    values.maybe_zero.add(position);
                }
                true
            });
        if literal {
            Some(values)
        } else {
            self.expressions(text, lexing, |_| {})
        }
    }

    /// Where each row stands in the statement, from its opening bracket to past its closing one.
    pub fn row_ranges(&self, text: &[u8], lexing: Lexing) -> Vec<Range<usize>> {
        let mut ranges = Vec::new();
        self.expressions(text, lexing, |range| ranges.push(range));
        ranges
    }

    /// The slow way through the rows, token by token.
    fn expressions(
        &self,
        text: &[u8],
        lexing: Lexing,
        mut each: impl FnMut(Range<usize>),
    ) -> Option<Values> {
        let mut parser = Parser::new(text, lexing);
        while parser.peek()?.start < self.length {
            parser.next();
        }
        let mut values = Values {
            computed: true,
            ..Values::default()
        };
        loop {
            let open = parser.next().filter(|token| token.is_symbol(b'('))?;
            for position in 0.. {
                let (count, first) = pure_expression(&mut parser, &[])?;
                if count != 1 || !first.is_some_and(|token| is_positive_integer(token.raw)) {
                    values.maybe_zero.add(position);
                    values.maybe_null.add(position);
                }
                if count == 0 {
                    values.maybe_null = Positions::ALL;
                }
                if !parser.symbol(b',') {
                    break;
                }
            }
            each(open.start..parser.next()?.end());
            values.rows += 1;
            if !parser.symbol(b',') {
                return parser.at_end().then_some(values);
            }
        }
    }
}

/// Takes one expression that has no side effect and reads only `variables`. Gives how many tokens
/// it has, and the first.
fn pure_expression<'a>(
    parser: &mut Parser<'a>,
    variables: &[String],
) -> Option<(usize, Option<Token<'a>>)> {
    let (first, mut count, mut depth) = (parser.peek(), 0, 0usize);
    while depth > 0 || !parser.at_item_end() {
        let token = parser.next()?;
        count += 1;
        match token.kind {
            Kind::Symbol(b'(') => depth += 1,
            Kind::Symbol(b')') => depth -= 1,
            Kind::Symbol(b';' | b':') | Kind::SystemVariable => return None,
            Kind::Symbol(b'.')
                if parser
                    .peek()
                    .is_some_and(|t| !t.raw[0].is_ascii_digit() && t.is_name()) =>
            {
                return None;
            }
            Kind::UserVariable if !variables.contains(&token.folded(parser.lexing())) => {
                return None;
            }
            _ if token.is_any("SELECT TABLE FOR") => return None,
            Kind::Word | Kind::QuotedName if parser.sees_symbol(b'(') && !token.is_any(PURE) => {
                return None;
            }
            _ => {}
        }
    }
    Some((count, first))
}

fn is_positive_integer(raw: &[u8]) -> bool {
    let digits = match raw {
        [b'\'' | b'"', inner @ .., _] => inner,
        _ => raw,
    };
    matches!(digits, [b'1'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Literal {
    Null,
    Number,
    Text,
    /// Hexadecimal, bits, or a string with a character set before it.
    Other,
}

/// The fast way through rows as dumpers write them. Calls `each` with every value's position in its row,
/// and gives up, with `false`, at anything that is not a literal or when `each` says so.
#[inline]
pub fn literals(
    text: &[u8],
    lexing: Lexing,
    mut each: impl FnMut(usize, Literal, &[u8]) -> bool,
) -> bool {
    let byte = |at: usize| text.get(at).copied().unwrap_or(0);
    let skip = |mut at: usize, wanted: fn(u8) -> bool| {
        while wanted(byte(at)) {
            at += 1;
        }
        at
    };
    let blanks = |at| skip(at, |b| matches!(b, b' ' | b'\n' | b'\t' | b'\r'));
    let string = |mut at: usize| {
        let quote = byte(at);
        while byte(at) == quote {
            at = lexing.close_quote(text, at + 1, text.len(), quote).ok()?;
        }
        Some(at)
    };
    let mut at = 0;
    while byte(at) == b'(' {
        let mut position = 0;
        while byte(at) == if position == 0 { b'(' } else { b',' } {
            let start = blanks(at + 1);
            let (literal, end) = match (byte(start), byte(start + 1)) {
                (b'\'', _) => (Literal::Text, string(start)),
                (b'"', _) if !lexing.ansi_quotes => (Literal::Text, string(start)),
                (b'0', b'x' | b'b') => (
                    Literal::Other,
                    Some(skip(start + 2, |b| b.is_ascii_hexdigit())),
                ),
                (b'0'..=b'9', _) | (b'-', b'0'..=b'9') => {
                    let mut end = skip(start + 1, |b| b.is_ascii_digit() || b == b'.');
                    if matches!(
                        (byte(end), byte(end + 1)),
                        (b'e' | b'E', b'+' | b'-' | b'0'..=b'9')
                    ) {
                        end = skip(end + 2, |b| b.is_ascii_digit());
                    }
                    (Literal::Number, Some(end))
                }
                (b'x' | b'X' | b'b' | b'B' | b'N', b'\'') => (Literal::Other, string(start + 1)),
                (b'N' | b'n', _)
                    if text
                        .get(start..start + 4)
                        .is_some_and(|w| w.eq_ignore_ascii_case(b"NULL")) =>
                {
                    (Literal::Null, Some(start + 4))
                }
                (b'_', _) => {
                    let quote = blanks(skip(start + 1, |b| b.is_ascii_alphanumeric()));
                    (
                        Literal::Other,
                        if byte(quote) == b'\'' {
                            string(quote)
                        } else {
                            None
                        },
                    )
                }
                _ => return false,
            };
            match end {
                Some(end) if each(position, literal, &text[start..end]) => at = blanks(end),
                _ => return false,
            }
            position += 1;
        }
        if byte(at) != b')' {
            return false;
        }
        at = blanks(at + 1);
        if byte(at) != b',' {
            return at == text.len();
        }
        at = blanks(at + 1);
    }
    false
}

/// `LOAD DATA LOCAL INFILE` or `LOAD XML LOCAL INFILE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Load {
    pub file: Vec<u8>,
    pub table: Name,
    pub on_duplicate: OnDuplicate,
    /// The header lines, if rows end at unescaped line feeds and can be counted by them.
    pub skipped_lines: Option<u64>,
    /// The user variables that it fills, if its `SET` clause reads nothing else.
    pub own_variables: Option<Vec<String>>,
}

/// Reads what follows `LOAD`.
pub(super) fn load(parser: &mut Parser) -> Option<Load> {
    let lexing = parser.lexing();
    let mut countable = parser.one_of("DATA XML")?.is("DATA");
    parser.one_of("LOW_PRIORITY CONCURRENT");
    parser.words("LOCAL INFILE").then_some(())?;
    let file = parser
        .next()
        .filter(|token| token.kind == Kind::Text)?
        .value(lexing);
    let on_duplicate = if parser.words("REPLACE") {
        OnDuplicate::Replace
    } else {
        OnDuplicate::Ignore
    };
    parser.words("IGNORE");
    parser.words("INTO TABLE").then_some(())?;
    let table = parser.name()?;
    let (mut variables, mut header, mut in_lines) = (Vec::new(), 0, false);
    while !parser.words("SET") && parser.peek().is_some() {
        if parser.words("ESCAPED BY") {
            countable &= parser.next()?.value(lexing) == b"\\";
        } else if in_lines && parser.words("TERMINATED BY") {
            countable &= matches!(&parser.next()?.value(lexing)[..], b"\n" | b"\r\n");
        } else if parser.words("IGNORE") {
            header = parser.next()?.folded(lexing).parse().ok()?;
        } else if !parser.words("CHARACTER SET") {
            let token = parser.next()?;
            in_lines |= token.is("LINES");
            variables.extend((token.kind == Kind::UserVariable).then(|| token.folded(lexing)));
        }
    }
    while pure_expression(parser, &variables).is_some() && parser.symbol(b',') {}
    let own_variables = parser.at_end().then_some(variables);
    Some(Load {
        file,
        table,
        on_duplicate,
        skipped_lines: countable.then_some(header),
        own_variables,
    })
}
