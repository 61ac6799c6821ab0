//! Refuses an input that is cut short, or that is not a script for the client.

use super::{PartState, Scanner};
use crate::error::{Problem, Result};
use crate::input::parts::{Author, Input};
use crate::input::reader::Item;
use crate::input::store::{FileId, Position};
use crate::script::completion::Ending;
use crate::sql::dialect::Charset;
use crate::sql::parse::{self, Statement};
use crate::sql::split::Fault;

const HINT_CUT_CSV: &str = "a whole file closes its quotes, gives every field and ends its last line, \
    so add a line end if that is all it lacks; \
    --allow-incomplete loads the rows before the cut";
const STRICT_REFUSES: &str = "--strict refuses this; without it, what is there is loaded";

impl Scanner<'_> {
    /// Refuses the input, unless the user allows it to be incomplete.
    pub(super) fn incomplete(&mut self, problem: Problem) -> Result<()> {
        if self.options.selection.allow_incomplete {
            return self.doubt(problem);
        }
        if problem.hint.is_some() {
            return Err(problem);
        }
        Err(problem.hint(
            "get a whole dump, or pass --allow-incomplete to load the whole statements that are there",
        ))
    }

    /// Warns of what may be missing, or refuses the input under `--strict`.
    pub(super) fn doubt(&mut self, problem: Problem) -> Result<()> {
        if self.options.strict {
            return Err(problem.hint(STRICT_REFUSES));
        }
        self.builder.warn(match problem.at {
            Some(at) => format!("{} ({at})", problem.message),
            None => problem.message,
        });
        Ok(())
    }

    pub(super) fn check_recorded_counts(&mut self, input: &Input) -> Result<()> {
        for recorded in &input.recorded {
            if let Err(rows) = self.builder.add_recorded_count(recorded) {
                let message = format!(
                    "the dump is incomplete: {}.{} should have {} rows, and its files hold {rows}",
                    recorded.database, recorded.table, recorded.rows
                );
                self.incomplete(Problem::refused(message).at(recorded.at.clone()))?;
            }
        }
        Ok(())
    }

    /// The first of a part's files that is a compressed stream with no end.
    fn cut_file(&self, part: &PartState) -> Option<FileId> {
        let mut files = part.files.iter().copied();
        files.find(|&file| self.store.is_cut(file))
    }

    pub(super) fn check_ending(&mut self, part: &PartState, end: Position) -> Result<()> {
        if let Some(file) = self.cut_file(part) {
            let at = if file == end.file {
                end
            } else {
                Position::start_of(file)
            };
            if self.store.csv(file).is_some() {
                let refusal = self.refusal("the CSV file is cut short after this line", at);
                return self.incomplete(refusal.hint(HINT_CUT_CSV));
            }
            if self.store.rows_file(file).is_some() {
                let message = "the file of rows is cut short after this line";
                return self.incomplete(self.refusal(message, at));
            }
            let message = "the input is cut short: its compressed or encoded stream has no end";
            return self.incomplete(self.refusal(message, at));
        }
        match part.completion.ending() {
            Ending::Cut(header) => {
                let header = self.store.locate(header);
                let message = format!(
                    "the dump is incomplete: it has a dumper's header ({header}) and no trailer"
                );
                return self.incomplete(self.refusal(message, end));
            }
            // Scripts written by hand do this too, so only --strict takes it for a cut.
            Ending::Doubtful(header) if self.options.strict => {
                let header = self.store.locate(header);
                let message = format!(
                    "the script may be incomplete: it saves settings ({header}) and never puts them back"
                );
                return Err(self.refusal(message, end).hint(STRICT_REFUSES));
            }
            Ending::Doubtful(_) | Ending::Whole => {}
        }
        if let Author::DumperSchema(objects) = part.author
            && part.creates < objects
        {
            let message = match part.creates {
                0 => "the dump is incomplete: this schema file defines nothing".into(),
                creates => format!(
                    "the dump is incomplete: this file defines {creates} objects of {objects}"
                ),
            };
            return self.incomplete(self.refusal(message, end));
        }
        Ok(())
    }

    pub(super) fn fault(&mut self, fault: Fault, at: Position) -> Result<()> {
        let message = match fault {
            Fault::OpenQuote(quote) => {
                let message = format!(
                    "the input is cut short, or a quote ({}) in this statement is never closed",
                    char::from(quote)
                );
                return self.incomplete(self.refusal(message, at));
            }
            Fault::OpenComment => {
                let message = "the input is cut short, or a comment is never closed";
                return self.incomplete(self.refusal(message, at));
            }
            Fault::ShellEscape => "the input holds a shell command, and restow runs none".into(),
            Fault::Command(letter) => format!(
                "a backslash outside quotes (\\{}) is a client command, which restow does not run",
                letter.escape_ascii()
            ),
            Fault::BareReturn => {
                "lines end in a carriage return alone, which hides statements; convert them to LF or CRLF"
                    .into()
            }
            Fault::BadDelimiter => "a DELIMITER has at most 16 characters, and no backslash".into(),
        };
        Err(self.refusal(message, at))
    }

    /// The client runs a last statement that has no terminator. So does restow, unless there is a
    /// sign that the input was cut there.
    pub(super) fn unterminated_statement(
        &mut self,
        item: &Item,
        part: &mut PartState,
    ) -> Result<()> {
        let lexing = self.builder.lexing();
        let is_dumped = matches!(part.author, Author::Dumper | Author::DumperSchema(_));
        let file_is_cut = self.cut_file(part).is_some()
            || matches!(part.completion.ending(), Ending::Cut(_))
            || (is_dumped && !item.text.ends_with(b";"));
        if !file_is_cut && !parse::is_cut(item.text, lexing) {
            return self.statement(item, part);
        }
        // Text that is no SQL at all is better named as that.
        if !file_is_cut
            && part.author == Author::Unknown
            && self.builder.is_empty()
            && parse::classify(item.text, lexing) == Statement::NotSql
        {
            return Err(self.not_sql(item));
        }
        let message = "the input is cut short in the middle of a statement";
        self.incomplete(self.refusal(message, item.at))
    }

    pub(super) fn not_sql(&self, item: &Item) -> Problem {
        let line = item.text.split(|&byte| byte == b'\n').next();
        let line = line.unwrap_or_default();
        let word = line.split(u8::is_ascii_whitespace).next();
        let word = word.unwrap_or_default();
        let quoted = |text: &[u8], longest: usize| {
            let shown = String::from_utf8_lossy(&text[..text.len().min(longest)]);
            format!("\"{}\"", shown.escape_debug())
        };
        // A dumper's own complaint is worth showing whole. Other text could hold a secret.
        let message = if word.ends_with(b"dump:") || word.ends_with(b"dump.exe:") {
            format!("the dumper failed, and wrote {}", quoted(line, 200))
        } else {
            format!(
                "this is not SQL: no statement starts with {}",
                quoted(word, 24)
            )
        };
        self.refusal(message, item.at)
    }

    /// UTF-16 is sent as UTF-8. What bytes the text had in another character set cannot be known, since it may
    /// have been misread on its way to UTF-16.
    pub(super) fn check_encoding(&self, statement: &[u8], at: Position) -> Result<()> {
        let charset = self.builder.lexing().charset;
        let takes_utf8 = matches!(charset, Charset::Utf8 | Charset::Utf8Mb3 | Charset::Binary);
        if takes_utf8 || statement.is_ascii() || !self.store.is_transcoded(at.file) {
            return Ok(());
        }
        let message =
            "the file is UTF-16, and has set a character set other than UTF-8 for this statement";
        Err(self.refusal(message, at).hint(
            "if its text reads right in an editor, change its SET NAMES to utf8mb4; \
             if not, dump again with --result-file in place of >",
        ))
    }
}
