//! The client's own commands, which stand between statements and end with their line.

use memchr::memmem;

use super::delimiter::Delimiter;
use super::scanned::{Fault, Piece, Scanned};

/// Lines that dumpers print on standard error, which end up in dumps saved with `2>&1`.
const WARNINGS: [&[u8]; 9] = [
    b"mysqldump: [Warning]",
    b"mysqldump.exe: [Warning]",
    b"mysqldump: Deprecated program name",
    b"mysqldump: Error: 'Access denied; you need (at least one of) the PROCESS privilege",
    b"Warning: Using a password",
    b"Warning: A partial dump from a server",
    b"In order to ensure a consistent backup of the database",
    b"WARNING: option --ssl-verify-server-cert",
    b"WARNING: --",
];

/// Recognises a command at the start of `text`. `DELIMITER` changes `delimiter`.
pub fn client_command(text: &[u8], delimiter: &mut Delimiter) -> Option<Piece> {
    let line = &text[..memchr::memchr(b'\n', text).unwrap_or(text.len())];
    let whole_line = |found| {
        Some(Piece {
            length: line.len(),
            found,
        })
    };
    if let Some(argument) = argument_of(line, &["delimiter", "\\d"]) {
        return whole_line(change_delimiter(argument, delimiter));
    }
    if let Some(argument) = argument_of(line, &["source", "\\."]) {
        return Some(source(line, argument, *delimiter));
    }
    if argument_of(line, &["system"]).is_some() {
        return whole_line(Scanned::Fault(Fault::ShellEscape));
    }
    // These two are statements for which the end of the line serves as the terminator.
    if let Some(name) = argument_of(line, &["use", "\\C"])
        && is_one_name(name)
        && memmem::find(name, delimiter.as_bytes()).is_none()
    {
        let length = text.len().min(line.len() + 1);
        return Some(Piece {
            length,
            found: Scanned::Statement(length - line.len()),
        });
    }
    if WARNINGS.iter().any(|warning| line.starts_with(warning)) {
        return whole_line(Scanned::Nothing);
    }
    None
}

/// The rest of the line, if it starts with one of these spellings of a command.
fn argument_of<'a>(line: &'a [u8], spellings: &[&str]) -> Option<&'a [u8]> {
    for spelling in spellings {
        if let Some((word, rest)) = line.split_at_checked(spelling.len())
            && word.eq_ignore_ascii_case(spelling.as_bytes())
            && rest
                .first()
                .is_none_or(|b| b.is_ascii_whitespace() || *b == b';')
        {
            return Some(rest.trim_ascii());
        }
    }
    None
}

fn change_delimiter(argument: &[u8], delimiter: &mut Delimiter) -> Scanned {
    let word = argument
        .split(u8::is_ascii_whitespace)
        .next()
        .unwrap_or_default();
    match Delimiter::new(unquoted(word)) {
        Some(new_delimiter) => *delimiter = new_delimiter,
        None if word.is_empty() => {}
        None => return Scanned::Fault(Fault::BadDelimiter),
    }
    Scanned::Nothing
}

/// The path ends with the line or at a delimiter, after which statements may follow.
fn source(line: &[u8], argument: &[u8], delimiter: Delimiter) -> Piece {
    let mut path = argument;
    let mut length = line.len();
    if let Some(path_length) = memmem::find(argument, delimiter.as_bytes()) {
        let argument_start = line.trim_ascii_end().len() - argument.len();
        path = &argument[..path_length];
        length = argument_start + path_length;
    }
    Piece {
        length,
        found: Scanned::Source(unquoted(path.trim_ascii()).to_vec()),
    }
}

fn unquoted(word: &[u8]) -> &[u8] {
    match word {
        [open @ (b'\'' | b'"' | b'`'), inner @ .., close] if open == close => inner,
        _ => word,
    }
}

fn is_one_name(text: &[u8]) -> bool {
    !text.is_empty() && (unquoted(text) != text || !text.iter().any(|b| b" \t'\"`/#\\".contains(b)))
}
