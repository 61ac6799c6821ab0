//! Reads the values of flags.

use super::flags::{Compression, Concurrency, Protocol, Rename};
use restow::{CsvEscapes, CsvHeader, IfExists, SslMode};
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::str::FromStr;

/// Checks one value as argh would, for a value that argh will not see because a later source overrides
/// it. A test keeps this list in step with `Flags`.
pub fn check_value(long: &str, value: &str) -> Result<(), String> {
    match long {
        "--port" => check_number::<u16>(value),
        "--retry-for" | "--connect-timeout" => check_number::<u32>(value),
        "--compression-algorithms" => parse_compression(value).map(drop),
        "--protocol" => parse_protocol(value).map(drop),
        "--ssl-mode" => parse_ssl_mode(value).map(drop),
        "--ddl-concurrency" | "--load-concurrency" => parse_concurrency(value).map(drop),
        "--rename" | "--collation" => parse_rename(value).map(drop),
        "--if-exists" => parse_if_exists(value).map(drop),
        "--csv-escapes" => parse_csv_escapes(value).map(drop),
        "--csv-separator" => parse_csv_separator(value).map(drop),
        "--csv-quote" => parse_csv_quote(value).map(drop),
        "--csv-header" => parse_csv_header(value).map(drop),
        _ => Ok(()),
    }
}

fn check_number<T: FromStr<Err: Display>>(text: &str) -> Result<(), String> {
    match text.parse::<T>() {
        Ok(_) => Ok(()),
        Err(error) => Err(error.to_string()),
    }
}

/// The client's spelling, such as `VERIFY_CA`, is accepted too.
fn parse_choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let wanted = text.to_ascii_lowercase().replace('_', "-");
    let mut names = Vec::new();
    for &(name, value) in choices {
        if name == wanted {
            return Ok(value);
        }
        names.push(name);
    }
    Err(format!("expected one of {}", names.join(", ")))
}

pub fn parse_protocol(text: &str) -> Result<Protocol, String> {
    let choices = [("tcp", Protocol::Tcp), ("socket", Protocol::Socket)];
    parse_choice(text, &choices)
}

/// The driver has only zlib. Whoever asks for zstd wants less traffic, so that stands in for it.
pub fn parse_compression(text: &str) -> Result<Compression, String> {
    let choices = [
        ("zlib", Compression::Wanted),
        ("zstd", Compression::Wanted),
        ("uncompressed", Compression::Unwanted),
    ];
    let mut compression = Compression::Unwanted;
    for name in text.split(',') {
        if parse_choice(name.trim(), &choices)? == Compression::Wanted {
            compression = Compression::Wanted;
        }
    }
    Ok(compression)
}

pub fn parse_ssl_mode(text: &str) -> Result<SslMode, String> {
    let choices = [
        ("disabled", SslMode::Disabled),
        ("preferred", SslMode::Preferred),
        ("required", SslMode::Required),
        ("verify-ca", SslMode::VerifyCa),
        ("verify-identity", SslMode::VerifyIdentity),
    ];
    parse_choice(text, &choices)
}

pub fn parse_if_exists(text: &str) -> Result<IfExists, String> {
    let choices = [
        ("fail", IfExists::Fail),
        ("skip", IfExists::Skip),
        ("replace", IfExists::Replace),
    ];
    parse_choice(text, &choices)
}

pub fn parse_csv_escapes(text: &str) -> Result<CsvEscapes, String> {
    let choices = [
        ("backslash", CsvEscapes::Backslash),
        ("none", CsvEscapes::None),
    ];
    parse_choice(text, &choices)
}

pub fn parse_csv_header(text: &str) -> Result<CsvHeader, String> {
    parse_choice(text, &[("yes", CsvHeader::Yes), ("no", CsvHeader::No)])
}

pub fn parse_csv_quote(text: &str) -> Result<u8, String> {
    match *text.as_bytes() {
        [quote] if quote.is_ascii_punctuation() && !b"\\,".contains(&quote) => Ok(quote),
        _ => Err("expected one punctuation mark, other than a backslash or a comma".into()),
    }
}

pub fn parse_csv_separator(text: &str) -> Result<String, String> {
    if matches!(text, "tab" | "\\t") {
        return Ok("\t".into());
    }
    if text.is_empty() || text.contains(['"', '\\', '\r', '\n']) {
        return Err("expected some text without a quote, a backslash or a line break".into());
    }
    Ok(text.into())
}

fn parse_positive(text: &str) -> Result<NonZeroUsize, String> {
    text.parse()
        .map_err(|_| "expected a number from 1 up".into())
}

pub fn parse_concurrency(text: &str) -> Result<Concurrency, String> {
    if text == "auto" {
        return Ok(Concurrency::Auto);
    }
    match parse_positive(text) {
        Ok(number) => Ok(Concurrency::Fixed(number)),
        Err(expected) => Err(format!("{expected}, or auto")),
    }
}

pub fn parse_rename(text: &str) -> Result<Rename, String> {
    match text.split_once('=') {
        Some((old, new)) if !old.is_empty() && !new.is_empty() => Ok(Rename {
            old: old.to_owned(),
            new: new.to_owned(),
        }),
        _ => Err("expected OLD=NEW".into()),
    }
}
