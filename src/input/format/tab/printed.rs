//! What the dumper wrote to its standard output: routines, events and sequences, with no `USE` among them.

use crate::input::format::excerpt::Excerpt;

const BEFORE_DATABASE: [&[u8]; 2] = [
    b"-- Dumping routines for database '",
    b"-- Dumping events for database '",
];
const BEFORE_SEQUENCE: &[u8] = b"-- Sequence structure for ";

/// One database's share.
pub struct Section {
    pub excerpt: Excerpt,
    /// Only comments name it, and only those before routines and events.
    pub database: Option<String>,
}

fn database_in(line: &[u8]) -> Option<String> {
    let rest = BEFORE_DATABASE
        .iter()
        .find_map(|start| line.strip_prefix(*start))?;
    String::from_utf8(rest.trim_ascii_end().strip_suffix(b"'")?.into()).ok()
}

/// Whether it has the dumper's comments. An empty file counts, so that the refusal is about that.
pub fn is_printed(text: &[u8]) -> bool {
    let mut lines = text.split(|&byte| byte == b'\n');
    text.is_empty()
        || lines.any(|line| line.starts_with(BEFORE_SEQUENCE) || database_in(line).is_some())
}

/// A database's sequences come before the comments that name it.
pub fn sections(mut excerpt: Excerpt) -> Vec<Section> {
    let mut starts: Vec<(usize, Option<String>)> = vec![(0, None)];
    let mut at = 0;
    for line in excerpt.text.split_inclusive(|&byte| byte == b'\n') {
        let named = database_in(line);
        let last = starts.len() - 1;
        if starts[last].1.is_none() {
            starts[last].1 = named;
        } else if line.starts_with(BEFORE_SEQUENCE) || (named.is_some() && named != starts[last].1)
        {
            starts.push((at, named));
        }
        at += line.len();
    }
    let mut sections = Vec::new();
    let mut end = excerpt.text.len();
    for (start, database) in starts.into_iter().rev() {
        let excerpt = excerpt.cut_out(start..end);
        sections.push(Section { excerpt, database });
        end = start;
    }
    sections.reverse();
    sections
}

/// The dumper saves these settings before each trigger, routine and event, and puts them back after it.
pub fn ends_inside_program(text: &[u8]) -> bool {
    let count = |words: &str| memchr::memmem::find_iter(text, words).count();
    count("/*!50003 SET @saved_cs_client ") > count("= @saved_col_connection */")
}
