//! Recognises files and directories that restow does not read, so that the error can name the remedy.

use std::collections::BTreeSet;

use super::archive;

/// How many of a file's first bytes `detect_file` needs.
pub const HEAD_BYTES: usize = archive::HEAD_BYTES;

const UTF8_BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// pg_dump's banner lies within this many bytes of the start.
const BANNER_BYTES: usize = 64;
const MIN_ZERO_BYTES: usize = 64;

const HINT_UNPACK: &str = "unpack it, and give restow the files or the directory";
const HINT_ONLY_SQL: &str = "restow reads SQL dumps of MySQL, MariaDB and TiDB";

pub struct ForeignFormat {
    /// Completes the sentence "the input is ...".
    pub description: &'static str,
    pub hint: &'static str,
}

fn found(description: &'static str, hint: &'static str) -> Option<ForeignFormat> {
    Some(ForeignFormat { description, hint })
}

/// Recognises a file by its first bytes, after decoding.
pub fn detect_file(head: &[u8]) -> Option<ForeignFormat> {
    detect_container(head).or_else(|| detect_other_content(head))
}

/// Recognises the wrappings that may well have a dump inside.
pub fn detect_container(head: &[u8]) -> Option<ForeignFormat> {
    if let Some(kind) = archive::Kind::detect(head) {
        return found(
            kind.description(),
            "restow reads it only as an input of its own: give it by its name, or alone on standard input",
        );
    }
    if head.starts_with(b"7z\xBC\xAF") {
        return found("a 7-Zip archive", HINT_UNPACK);
    }
    if head.starts_with(b"Rar!") {
        return found("a RAR archive", HINT_UNPACK);
    }
    if head.starts_with(b"Salted__")
        || head.starts_with(b"-----BEGIN ")
        || head.starts_with(b"age-encryption")
    {
        return found(
            "encrypted",
            "decrypt it into a pipe, and give restow - as its input",
        );
    }
    if head.starts_with(b"\xFF\xFE\0\0") || head.starts_with(b"\0\0\xFE\xFF") {
        return found("UTF-32 text", "convert it to UTF-8");
    }
    None
}

/// Recognises the files of other tools, and what a failed download or copy leaves behind.
fn detect_other_content(head: &[u8]) -> Option<ForeignFormat> {
    let text = head
        .strip_prefix(UTF8_BYTE_ORDER_MARK)
        .unwrap_or(head)
        .trim_ascii_start()
        .to_ascii_lowercase();
    let banner = &text[..text.len().min(BANNER_BYTES)];

    if head.starts_with(b"PGDMP")
        || memchr::memmem::find(banner, b"\n-- postgresql database").is_some()
    {
        return found("a PostgreSQL dump (pg_dump)", HINT_ONLY_SQL);
    }
    if head.starts_with(b"SQLite format 3") || text.starts_with(b"pragma ") {
        return found("an SQLite database or dump", HINT_ONLY_SQL);
    }
    if head.starts_with(b"XBSTCK01") {
        return found(
            "a physical backup (xbstream)",
            "restore it with xtrabackup or mariadb-backup",
        );
    }
    if head.starts_with(b"\xFEbin") {
        return found("a binary log", "pipe it through mysqlbinlog");
    }
    if head.starts_with(b"\n-- metadata\n") || head.starts_with(b"\n-- metadata.") {
        return found(
            "a mydumper stream that does not give the sizes of its files",
            "dump into a directory, or with mydumper 0.14.5 or later",
        );
    }
    if text.starts_with(b"<?xml") {
        return found("an XML file", HINT_ONLY_SQL);
    }
    if text.starts_with(b"<") {
        return found("an HTML page", "the download may have saved an error page");
    }
    if text.starts_with(b"{") || text.starts_with(b"[{") {
        return found("a JSON file", HINT_ONLY_SQL);
    }
    if head.starts_with(&[0; MIN_ZERO_BYTES]) {
        return found("filled with zero bytes", HINT_ONLY_SQL);
    }
    None
}

/// Recognises a directory by the names in it, taken without the suffixes of compression.
pub fn detect_directory(names: &BTreeSet<String>) -> Option<ForeignFormat> {
    if names.contains("backupmeta") {
        return found("a BR backup", "restore it with br");
    }
    if names.contains("toc.dat") {
        return found("a PostgreSQL dump (pg_dump)", "restore it with pg_restore");
    }
    if names.contains("xtrabackup_checkpoints") || names.contains("ibdata1") {
        return found(
            "a physical backup or data directory",
            "start a server on it, and dump that",
        );
    }
    if names.iter().any(|name| name.ends_with(".parquet")) {
        return found("a Parquet dump", "dump again as SQL or CSV");
    }
    None
}
