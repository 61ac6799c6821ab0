//! Reads where a dump came from out of its comments and its replication statements.

use crate::event::Provenance;
use crate::sql::dialect::Dialect;

/// No line that says anything is longer, but for a list of GTIDs.
const LONGEST_LINE: usize = 200;
/// A banner is this short.
const MOST_LINES: usize = 20;

/// How a dumper's banner starts, its name, and the words before its version there.
const BANNERS: [(&str, &str, &str); 12] = [
    ("MySQL dump ", "mysqldump", "Distrib "),
    ("MariaDB dump ", "mariadb-dump", "Distrib "),
    ("MariaDB dump ", "mariadb-dump", "-"),
    ("MySQLShell dump ", "MySQL Shell", "Distrib Ver "),
    ("Dump created by MySQL pump", "mysqlpump", "version: "),
    ("phpMyAdmin SQL Dump", "phpMyAdmin", "Dump "),
    ("Adminer ", "Adminer", "Adminer "),
    ("HeidiSQL Version:", "HeidiSQL", "Version:"),
    ("SQLyog ", "SQLyog", " v"),
    ("Navicat ", "Navicat", "Version "),
    ("MySQL Workbench Forward", "MySQL Workbench", "Version "),
    ("Sequel ", "Sequel Ace or Pro", "Version "),
];
const BEFORE_DATE: [&str; 3] = ["Dump completed on", "Dump start time:", "Generation Time:"];

/// The first that is said of each thing counts.
#[derive(Default)]
pub struct ProvenanceReader {
    pub provenance: Provenance,
    /// The server of the latest header, which the statements since then come from.
    pub source: Option<Dialect>,
}

impl ProvenanceReader {
    /// Takes what a directory's metadata says.
    pub fn metadata(&mut self, said: &Provenance) {
        let version = said.server_version.as_deref();
        self.source = version.map(Dialect::from_version).or(self.source);
        if self.provenance == Provenance::default() {
            self.provenance = said.clone();
        }
    }

    pub fn comment(&mut self, text: &[u8]) {
        for line in text.split(|&byte| byte == b'\n').take(MOST_LINES) {
            let marks = line
                .iter()
                .take_while(|byte| b"-#/* \t".contains(byte))
                .count();
            let line = line[marks..].trim_ascii_end();
            self.statement(line);
            if line.len() <= LONGEST_LINE {
                self.header_line(&String::from_utf8_lossy(line));
            }
        }
    }

    /// Takes any statement, and a comment that holds one.
    pub fn statement(&mut self, text: &[u8]) {
        let found = &mut self.provenance;
        if text.starts_with(b"CHANGE ") && found.binlog_file.is_none() {
            let text = String::from_utf8_lossy(text);
            let file = text
                .split_once("_LOG_FILE=")
                .and_then(|(_, rest)| last_quoted(rest.split(',').next()?));
            found.binlog_file = file.map(String::from);
            found.binlog_position =
                word_after(&text, "_LOG_POS=").and_then(|word| word.parse().ok());
        }
        let gives_gtids = text.starts_with(b"SET @@GLOBAL.GTID_PURGED")
            || text.starts_with(b"SET GLOBAL gtid_slave_pos");
        if gives_gtids && found.gtids.is_none() {
            let text = String::from_utf8_lossy(text);
            found.gtids = last_quoted(&text)
                .map(|list| list.trim_start_matches('+').split_whitespace().collect());
        }
    }

    fn header_line(&mut self, line: &str) {
        let found = &mut self.provenance;
        if found.dumper.is_none() {
            found.dumper = dumper_in(line);
        }
        if found.dumper.as_deref() == Some("phpMyAdmin")
            && line.starts_with("version ")
            && let Some(version) = version_after(line, "version ")
        {
            found.dumper = Some(format!("phpMyAdmin {version}"));
        }
        if found.date.is_none() {
            let date = BEFORE_DATE
                .iter()
                .find_map(|start| line.strip_prefix(start));
            found.date = date.map(|date| date.trim().to_owned());
        }
        let mut version = server_version(line);
        if found.server_version.is_none()
            && found
                .dumper
                .as_ref()
                .is_some_and(|name| name.starts_with("phpMyAdmin"))
        {
            version = version.or(version_in_any_language(line));
        }
        if let Some(version) = version {
            self.source = Some(Dialect::from_version(&version));
            found.server_version.get_or_insert(version);
        }
    }
}

fn dumper_in(line: &str) -> Option<String> {
    let mut dumper = None;
    for (start, name, before_version) in BANNERS {
        if line.starts_with(start) {
            match version_after(line, before_version) {
                Some(version) => return Some(format!("{name} {version}")),
                None => dumper = Some(name.into()),
            }
        }
    }
    dumper
}

fn server_version(line: &str) -> Option<String> {
    if line.starts_with("Source Server Version") {
        // Navicat gives it as a version comment would. Only MariaDB has reached 10.
        let number: u32 = version_after(line, ":")?.parse().ok()?;
        let flavour = if number >= 100000 { "-MariaDB" } else { "" };
        let (major, minor, patch) = (number / 10000, number / 100 % 100, number % 100);
        return Some(format!("{major}.{minor}.{patch}{flavour}"));
    }
    let version = if line.starts_with("Server version") {
        version_after(line, "Server version")?
    } else if line.starts_with("MySQL - ") {
        // SQLyog.
        version_after(line, "MySQL - ")?
    } else if line.starts_with("Adminer ") || line.starts_with("Host: ") {
        version_after(line, "MySQL ").or_else(|| version_after(line, "MariaDB "))?
    } else {
        return None;
    };
    version.contains('.').then(|| version.to_owned())
}

/// phpMyAdmin translates its header. Only the versions of the server and of PHP have three small numbers there.
fn version_in_any_language(line: &str) -> Option<String> {
    let version = version_after(line, ": ")?;
    let numbers = Vec::from_iter(version.split('-').next()?.split('.'));
    let is_version = numbers.len() == 3
        && numbers.iter().all(|number| number.parse::<u8>().is_ok())
        && line.ends_with(version)
        && !line.contains("PHP");
    is_version.then(|| version.to_owned())
}

fn word_after<'a>(text: &'a str, before: &str) -> Option<&'a str> {
    let rest = text
        .split_once(before)?
        .1
        .trim_start_matches([':', ' ', '\t']);
    rest.split([' ', '\t', ',', ';', ')']).next()
}

fn version_after<'a>(text: &'a str, before: &str) -> Option<&'a str> {
    word_after(text, before).filter(|word| word.starts_with(|first: char| first.is_ascii_digit()))
}

/// The last text in single quotes, unless it is empty.
fn last_quoted(text: &str) -> Option<&str> {
    text.rsplit('\'').nth(1).filter(|quoted| !quoted.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(comment: &str) -> Provenance {
        let mut reader = ProvenanceReader::default();
        reader.comment(comment.as_bytes());
        reader.provenance
    }

    #[test]
    fn each_dumpers_header_gives_its_name_and_its_server() {
        let headers = [
            (
                "/*\nSQLyog Ultimate v12.09 (64 bit)\nMySQL - 5.6.17 : Database - a\n*/",
                "SQLyog 12.09",
                "5.6.17",
            ),
            (
                "-- phpMyAdmin SQL Dump\n-- Servidor: 127.0.0.1\n-- Versión de PHP: 8.1.2\n-- Versión del servidor: 10.4.24-MariaDB",
                "phpMyAdmin",
                "10.4.24-MariaDB",
            ),
            (
                "-- MySQL dump 9.11\n-- Server version\t4.0.27-standard",
                "mysqldump",
                "4.0.27-standard",
            ),
            (
                "-- MariaDB dump 10.19-11.8.9-MariaDB, for x\n-- Server version\t11.8.9-MariaDB-0 from Debian",
                "mariadb-dump 11.8.9-MariaDB",
                "11.8.9-MariaDB-0",
            ),
            (
                "-- phpMyAdmin SQL Dump\r\n-- version 5.2.1\r\n-- Server version: 5.7.44\r",
                "phpMyAdmin 5.2.1",
                "5.7.44",
            ),
            (
                "-- Adminer 4.8.1 MySQL 5.5.5-10.6.4-MariaDB dump",
                "Adminer 4.8.1",
                "5.5.5-10.6.4-MariaDB",
            ),
            (
                "-- Server version:     8.0.30 - MySQL\n-- HeidiSQL Version:    12.1.0",
                "HeidiSQL 12.1.0",
                "8.0.30",
            ),
            (
                "/*\n Navicat Premium Data Transfer\n Source Server Version : 100413\n*/",
                "Navicat",
                "10.4.13-MariaDB",
            ),
            (
                "# Sequel Ace SQL dump\n# Host: db (MySQL 5.7.33)",
                "Sequel Ace or Pro",
                "5.7.33",
            ),
        ];
        for (header, dumper, server) in headers {
            let found = read(header);
            assert_eq!(found.dumper.as_deref(), Some(dumper));
            assert_eq!(found.server_version.as_deref(), Some(server));
        }
    }

    #[test]
    fn a_position_is_read_without_what_stands_beside_it() {
        let found = read(
            "-- CHANGE MASTER TO MASTER_LOG_FILE='bin.000002', MASTER_LOG_POS=344, MASTER_PASSWORD='secret';\n\
             -- SET GLOBAL gtid_slave_pos='0-1-7';",
        );
        assert_eq!(found.binlog_file.as_deref(), Some("bin.000002"));
        assert_eq!(found.binlog_position, Some(344));
        assert_eq!(found.gtids.as_deref(), Some("0-1-7"));

        let mut reader = ProvenanceReader::default();
        reader.statement(b"SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ 'a:1-5,\nb:1'");
        assert_eq!(reader.provenance.gtids.as_deref(), Some("a:1-5,b:1"));
    }
}
