//! The text of `--help`.

use super::content::{self, AS_CLIENT, COMMANDS, DESCRIPTION, EXIT_CODES, SUMMARY};
use crate::cli::flags;

const LINE_WIDTH: usize = 80;
const COMMAND_COLUMN_WIDTH: usize = 38;
const FLAG_COLUMN_WIDTH: usize = 32;
const EXIT_CODE_COLUMN_WIDTH: usize = 12;

pub fn help() -> String {
    let mut text = format!("restow: {SUMMARY}\n\nUsage:\n");
    for command in COMMANDS {
        let synopsis = format!("restow {} {}", command.name, command.arguments);
        text += &table_row(&synopsis, command.description, COMMAND_COLUMN_WIDTH);
    }
    text += "\n";
    text += &wrap(DESCRIPTION, 0);
    text += "\n";
    text += &wrap(AS_CLIENT, 0);
    for flag in flags::all() {
        if let Some(heading) = content::heading_before(flag) {
            text += &format!("\n{heading}:\n");
        }
        let synopsis = content::synopsis(flag);
        text += &table_row(&synopsis, flag.description, FLAG_COLUMN_WIDTH);
    }
    text += "\nExit codes:\n";
    for (code, meaning) in EXIT_CODES {
        text += &table_row(code, meaning, EXIT_CODE_COLUMN_WIDTH);
    }
    text
}

/// A term that is too wide for its column gets a line of its own.
fn table_row(term: &str, description: &str, column_width: usize) -> String {
    let term = format!("  {term}");
    let description = wrap(description, column_width);
    if term.len() < column_width {
        format!("{term:column_width$}{description}")
    } else {
        format!("{term}\n{:column_width$}{description}", "")
    }
}

/// Breaks a paragraph into lines that start at column `indent`. The caller indents the first.
fn wrap(paragraph: &str, indent: usize) -> String {
    let mut text = String::new();
    let mut column = indent;
    for word in paragraph.split_whitespace() {
        if column + word.len() >= LINE_WIDTH {
            text.push('\n');
            text += &" ".repeat(indent);
            column = indent;
        } else if column > indent {
            text.push(' ');
            column += 1;
        }
        text += word;
        column += word.len();
    }
    text.push('\n');
    text
}
