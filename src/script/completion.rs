//! Tells whether a file ends as its dumper ends one.
//!
//! A dumper's header saves settings, as in `SET @OLD_SQL_MODE=@@SQL_MODE`. The dump is whole once those are
//! put back, or once the dumper's closing mark has come. The text is read whatever the target is, so a
//! version comment counts here even where the server would pass over it.

use crate::input::store::Position;

/// No statement of a header or trailer is longer.
const LONGEST_STATEMENT: usize = 1024;
/// Scripts written by hand save the SQL mode and the checks. Only dumpers save these.
const SAVED_ONLY_BY_DUMPERS: [&str; 3] = ["CHARACTER_SET_CLIENT", "SQL_NOTES", "NOTE_VERBOSITY"];
const CLOSING_COMMENTS: [&[u8]; 2] = [b"-- Dump completed", b"-- Dump end time"];
/// A dump may stand inside a script that has a header of its own, but not at any depth.
const DEEPEST_NESTING: usize = 8;

/// How a file ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Every header has its trailer, or there is no header.
    Whole,
    /// The settings that were saved here are never put back, and nothing shows that a dumper saved them.
    Doubtful(Position),
    /// A dumper's header stands here, and has no trailer.
    Cut(Position),
}

/// The comment that a dumper opens its output with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Banner {
    Dumper,
    /// It may put the whole dump into a transaction. The COMMIT is then its closing mark.
    PhpMyAdmin,
    /// Before 3.4 it saved settings, and wrote no trailer.
    OldPhpMyAdmin,
}

struct Saved {
    setting: String,
    is_restored: bool,
}

struct Header {
    at: Position,
    banner: Option<Banner>,
    saved: Vec<Saved>,
    /// A version comment follows the banner, as in a dump and unlike in a script that has only kept it.
    opens_as_dump: bool,
    awaits_commit: bool,
    has_closing_mark: bool,
}

impl Header {
    fn new(at: Position, banner: Option<Banner>) -> Header {
        Header {
            at,
            banner,
            saved: Vec::new(),
            opens_as_dump: false,
            awaits_commit: false,
            has_closing_mark: false,
        }
    }

    /// People delete single lines from dumps, so not every setting has to come back. But dumpers also put
    /// one back around each trigger, so one alone is not enough.
    fn is_restored(&self) -> bool {
        let Some(last) = self.saved.last() else {
            return !self.opens_as_dump;
        };
        let restored = self.saved.iter().filter(|saved| saved.is_restored).count();
        last.is_restored && 2 * restored > self.saved.len()
    }

    fn is_dumpers(&self) -> bool {
        let is_telling = |saved: &Saved| SAVED_ONLY_BY_DUMPERS.contains(&saved.setting.as_str());
        self.banner.is_some() || self.saved.iter().any(is_telling)
    }

    fn ending(&self) -> Ending {
        let is_ended = self.has_closing_mark || (self.is_restored() && !self.awaits_commit);
        if is_ended || self.banner == Some(Banner::OldPhpMyAdmin) {
            return Ending::Whole;
        }
        if self.is_dumpers() {
            Ending::Cut(self.at)
        } else {
            Ending::Doubtful(self.at)
        }
    }
}

/// What the file has held since the latest header began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    /// A banner, and no statement.
    Banner,
    /// Nothing but a header's statements.
    Header,
    #[default]
    Body,
}

#[derive(Default)]
pub struct Completion {
    /// The latest header, after the earlier ones that had no trailer when it began.
    headers: Vec<Header>,
    stage: Stage,
}

impl Completion {
    pub fn comment(&mut self, text: &[u8], at: Position) {
        if let Some(banner) = banner(text) {
            self.begin_header(Header::new(at, Some(banner)));
            self.stage = Stage::Banner;
            return;
        }
        let stage = self.stage;
        let Some(latest) = self.latest_dump() else {
            return;
        };
        if CLOSING_COMMENTS.iter().any(|mark| text.starts_with(mark)) {
            latest.has_closing_mark = true;
            self.stage = Stage::Body;
        } else if latest.banner == Some(Banner::PhpMyAdmin)
            && stage == Stage::Banner
            && is_version_without_trailer(text)
        {
            latest.banner = Some(Banner::OldPhpMyAdmin);
        }
    }

    /// The header that a closing mark belongs to. Settings that were saved in its body do not hide it.
    fn latest_dump(&mut self) -> Option<&mut Header> {
        let dumpers = self.headers.iter().rposition(Header::is_dumpers);
        let last = self.headers.len().checked_sub(1);
        self.headers.get_mut(dumpers.or(last)?)
    }

    pub fn statement(&mut self, text: &[u8], at: Position) {
        let stage = self.stage;
        if stage == Stage::Banner
            && let Some(latest) = self.headers.last_mut()
        {
            latest.opens_as_dump = latest.banner == Some(Banner::Dumper) && text.starts_with(b"/*");
        }
        if text.len() <= LONGEST_STATEMENT && is_set(text) {
            return self.set(&String::from_utf8_lossy(text).to_ascii_uppercase(), at);
        }
        if let Some(latest) = self.latest_dump() {
            let may_begin = stage != Stage::Body && latest.banner == Some(Banner::PhpMyAdmin);
            if may_begin && text == b"START TRANSACTION" {
                latest.awaits_commit = true;
                self.stage = Stage::Header;
                return;
            }
            latest.has_closing_mark |= latest.awaits_commit && text == b"COMMIT";
        }
        self.stage = Stage::Body;
    }

    /// `text` is in upper case.
    fn set(&mut self, text: &str, at: Position) {
        if self.stage == Stage::Banner {
            self.stage = Stage::Header;
        }
        for rest in text.split("@OLD_").skip(1) {
            let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
            let after_name = rest.trim_start_matches(is_in_name);
            let setting = &rest[..rest.len() - after_name.len()];
            match after_name.trim_start().strip_prefix('=') {
                Some(value) if value.trim_start().starts_with("@@") => self.save(setting, at),
                Some(_) => {}
                None => self.restore(setting),
            }
        }
    }

    fn save(&mut self, setting: &str, at: Position) {
        if self.stage == Stage::Body {
            self.begin_header(Header::new(at, None));
            self.stage = Stage::Header;
        }
        if let Some(latest) = self.headers.last_mut()
            && !latest.saved.iter().any(|saved| saved.setting == setting)
            && latest.saved.len() < LONGEST_STATEMENT
        {
            latest.saved.push(Saved {
                setting: setting.into(),
                is_restored: false,
            });
        }
    }

    /// It belongs to the latest header that is waiting for it.
    fn restore(&mut self, setting: &str) {
        self.stage = Stage::Body;
        for header in self.headers.iter_mut().rev() {
            for saved in &mut header.saved {
                if saved.setting == setting && !saved.is_restored {
                    saved.is_restored = true;
                    return;
                }
            }
        }
    }

    fn begin_header(&mut self, header: Header) {
        self.headers
            .retain(|earlier| earlier.ending() != Ending::Whole);
        // The outermost are kept, since one that is cut is enough to refuse the file.
        self.headers.truncate(DEEPEST_NESTING);
        self.headers.push(header);
    }

    pub fn ending(&self) -> Ending {
        let mut ending = Ending::Whole;
        for header in &self.headers {
            match header.ending() {
                Ending::Whole => {}
                Ending::Doubtful(_) if ending != Ending::Whole => {}
                doubtful @ Ending::Doubtful(_) => ending = doubtful,
                cut @ Ending::Cut(_) => return cut,
            }
        }
        match self.headers.last() {
            Some(latest)
                if self.stage == Stage::Banner && latest.banner == Some(Banner::Dumper) =>
            {
                Ending::Cut(latest.at)
            }
            _ => ending,
        }
    }
}

fn banner(comment: &[u8]) -> Option<Banner> {
    let holds = |words: &[u8]| memchr::memmem::find(comment, words).is_some();
    if comment.starts_with(b"-- phpMyAdmin SQL Dump") {
        return Some(Banner::PhpMyAdmin);
    }
    // Prose can start like mysqldump's banner too. The banner goes on with a version.
    let is_mysqldump = (comment.starts_with(b"-- MySQL dump ")
        || comment.starts_with(b"-- MariaDB dump "))
        && (holds(b"Distrib") || holds(b"-MariaDB"));
    let is_dumper = is_mysqldump
        || comment.starts_with(b"-- Dump created by MySQL pump")
        || comment.starts_with(b"-- MySQL Workbench Forward Engineering");
    is_dumper.then_some(Banner::Dumper)
}

/// For the line after phpMyAdmin's banner.
fn is_version_without_trailer(comment: &[u8]) -> bool {
    matches!(
        comment.strip_prefix(b"-- version "),
        Some([b'1' | b'2', b'.', ..] | [b'3', b'.', b'0'..=b'3', ..])
    )
}

/// Whether a statement starts with `SET`, in a version comment or outside one.
fn is_set(text: &[u8]) -> bool {
    let mut words = text;
    if let Some(comment) = text.strip_prefix(b"/*!").or(text.strip_prefix(b"/*M!")) {
        let digits = comment.iter().take_while(|b| b.is_ascii_digit()).count();
        words = comment[digits..].trim_ascii_start();
    }
    words
        .get(..3)
        .is_some_and(|word| word.eq_ignore_ascii_case(b"SET"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::store::Store;

    const BANNER: &str = "-- MySQL dump 10.13  Distrib 8.0.36";
    const SAVE: &str = "/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */
        /*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='' */
        /*!40014 SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0 */";
    const RESTORE: &str = "/*!40101 SET SQL_MODE=IFNULL(@OLD_SQL_MODE, '') */
        /*!40101 SET CHARACTER_SET_CLIENT=@OLD_CHARACTER_SET_CLIENT */
        /*!40014 SET UNIQUE_CHECKS=@OLD_UNIQUE_CHECKS */";
    const ROWS: &str = "INSERT INTO t VALUES ('@OLD_UNIQUE_CHECKS')";

    /// Each line is a comment or a statement. Gives the ending's name, and the line of its header.
    fn ending(pieces: &[&str]) -> (&'static str, u64) {
        let mut at = Position::start_of(Store::default().add_text("", String::new()));
        let mut completion = Completion::default();
        for line in pieces.join("\n").lines().map(str::trim) {
            if line.starts_with("--") {
                completion.comment(line.as_bytes(), at);
            } else {
                completion.statement(line.as_bytes(), at);
            }
            at.line += 1;
        }
        match completion.ending() {
            Ending::Whole => ("whole", 0),
            Ending::Doubtful(at) => ("doubtful", at.line),
            Ending::Cut(at) => ("cut", at.line),
        }
    }

    #[test]
    fn a_dump_ends_by_its_closing_comment_or_by_restoring_its_settings() {
        let whole = ("whole", 0);
        assert_eq!(ending(&[BANNER, SAVE, ROWS, RESTORE]), whole);
        assert_eq!(ending(&[BANNER, SAVE, ROWS, "-- Dump completed"]), whole);
        assert_eq!(ending(&[SAVE, ROWS, RESTORE, ROWS]), whole);
        assert_eq!(ending(&[BANNER, "SET NAMES utf8", ROWS]), whole);
        assert_eq!(ending(&[BANNER, SAVE, ROWS]), ("cut", 1));
        assert_eq!(ending(&["USE c", SAVE, ROWS]), ("cut", 2));
        assert_eq!(ending(&[BANNER]), ("cut", 1));
        assert_eq!(
            ending(&[BANNER, "/*!40101 SET NAMES utf8 */", ROWS]),
            ("cut", 1)
        );
    }

    #[test]
    fn a_setting_that_is_put_back_around_a_trigger_is_no_trailer() {
        let around_trigger = "/*!50003 SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS*/
            CREATE TRIGGER g
            /*!50003 SET SESSION UNIQUE_CHECKS=@OLD_UNIQUE_CHECKS */";
        let start = [SAVE, ROWS, around_trigger].join("\n");
        assert_eq!(ending(&[&start]), ("cut", 1));
        assert_eq!(ending(&[&start, RESTORE]), ("whole", 0));
    }

    #[test]
    fn one_dumps_trailer_does_not_end_another() {
        let whole = [BANNER, SAVE, ROWS, RESTORE, "-- Dump completed"].join("\n");
        assert_eq!(ending(&[SAVE, ROWS, &whole]), ("cut", 1));
        assert_eq!(ending(&[&whole, BANNER, SAVE, ROWS]), ("cut", 10));
        assert_eq!(ending(&[&whole, &whole]), ("whole", 0));
        assert_eq!(ending(&[SAVE, "USE c", &whole, RESTORE]), ("whole", 0));
    }

    #[test]
    fn phpmyadmin_ends_as_its_version_does() {
        let banner = |version| format!("-- phpMyAdmin SQL Dump\n-- version {version}");
        assert_eq!(ending(&[&banner("3.3.9"), SAVE, ROWS]), ("whole", 0));
        assert_eq!(ending(&[&banner("3.4.5"), SAVE, ROWS]), ("cut", 1));
        let start = [&banner("5.2.2"), "START TRANSACTION", SAVE, ROWS].join("\n");
        assert_eq!(ending(&[&start, RESTORE]), ("cut", 1));
        assert_eq!(ending(&[&start, "COMMIT"]), ("whole", 0));
        let in_body = "SET @OLD_AUTOCOMMIT=@@AUTOCOMMIT\nSET AUTOCOMMIT=@OLD_AUTOCOMMIT";
        assert_eq!(ending(&[&start, in_body, "COMMIT"]), ("whole", 0));
    }

    #[test]
    fn settings_that_anyone_might_save_leave_only_a_doubt() {
        let save = "set @old_sql_mode = @@sql_mode";
        assert_eq!(ending(&[save, ROWS]), ("doubtful", 1));
        let restore = "set sql_mode = @old_sql_mode";
        assert_eq!(ending(&[save, ROWS, restore]), ("whole", 0));
    }
}
