//! What the mysql client itself does to a statement between reading it and sending it.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use super::splicing::{Edit, apply_edits};
use crate::sql::dialect::{Comment, Flavour, Lexing};
use crate::sql::split::trim_end;

/// The statement as the server would get it from the client.
pub fn as_the_client_sends(text: &[u8], lexing: Lexing) -> Cow<'_, [u8]> {
    if let Some(charset) = charset_command(text) {
        return Cow::Owned([b"SET NAMES ", charset].concat());
    }
    let edits = backslash_removals(text, lexing);
    if edits.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut edited = apply_edits(text, edits);
    edited.truncate(trim_end(&edited).len());
    Cow::Owned(edited)
}

/// The argument of `\C`, the client's own way to say `SET NAMES`, which mysqlbinlog uses.
fn charset_command(text: &[u8]) -> Option<&[u8]> {
    match text.strip_prefix(b"/*!\\C ") {
        Some(rest) => rest.strip_suffix(b"*/"),
        None => text.strip_prefix(b"\\C "),
    }
}

/// The client drops a backslash that stands directly before a line feed, and keeps the line feed. It
/// does so wherever it looks for escapes: in code, version comments and strings, but not in comments.
/// With `--binary-mode`, a carriage return is no part of a line's end.
///
/// In one place the client is not followed. Within a string, MariaDB's client in that mode runs past the
/// end of the line, stores a zero byte and overwrites the start of the next line. Here the backslash is
/// dropped, as that client does without the mode, and the string keeps the value that the server gives it.
fn backslash_removals(text: &[u8], lexing: Lexing) -> Vec<Edit> {
    static BACKSLASH_AND_LINE_FEED: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"\\\n"));
    let mut edits = Vec::new();
    // The line feed after a statement's last backslash has been trimmed off.
    if !text.ends_with(b"\\") && BACKSLASH_AND_LINE_FEED.find(text).is_none() {
        return edits;
    }
    let mut open_quote = None;
    let mut at = 0;
    while at < text.len() {
        let rest = &text[at..];
        let reads_escapes =
            open_quote.is_none_or(|quote| client_reads_escapes_within(quote, lexing));
        at += match *rest {
            [b'\\'] | [b'\\', b'\n', ..] if reads_escapes => {
                edits.push(Edit::removal(at..at + 1));
                1
            }
            // A name has no escapes, so its quote closes it even after a backslash.
            [b'\\', quote, ..] if open_quote == Some(quote) && lexing.quotes_a_name(quote) => 1,
            [b'\\', _, ..] if reads_escapes => 2,
            [quote, ..] if open_quote == Some(quote) => {
                open_quote = None;
                1
            }
            _ if open_quote.is_some() => lexing.charset.width(rest),
            [quote @ (b'\'' | b'"' | b'`'), ..] => {
                open_quote = Some(quote);
                1
            }
            _ => comment_length(rest, lexing).unwrap_or(lexing.charset.width(rest)),
        };
    }
    edits
}

/// MySQL's client treats quoted names like strings, and MariaDB's does not.
fn client_reads_escapes_within(quote: u8, lexing: Lexing) -> bool {
    lexing.backslash_escapes
        && (lexing.dialect.flavour != Flavour::MariaDb || !lexing.quotes_a_name(quote))
}

/// The length of what the client takes for a comment at the start of `text`.
fn comment_length(text: &[u8], lexing: Lexing) -> Option<usize> {
    match text {
        [b'#', ..] | [b'-', b'-', 0..=b' ', ..] => {
            Some(memchr::memchr(b'\n', text).unwrap_or(text.len()))
        }
        // MySQL's client reads an optimizer hint as code.
        [b'/', b'*', b'+', ..] if lexing.dialect.flavour != Flavour::MariaDb => None,
        [b'/', b'*', inner @ ..] if lexing.dialect.comment(inner) == Comment::Plain => {
            Some(memmem::find(inner, b"*/").map_or(text.len(), |length| length + b"/**/".len()))
        }
        _ => None,
    }
}
