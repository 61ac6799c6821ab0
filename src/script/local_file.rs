//! Counts the rows of a file that `LOAD DATA LOCAL` reads, by the marks that its statement gives, and finds where it
//! can be cut into chunks.

use crate::sql::parse::rows::FileLayout;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    LineStart,
    FieldStart,
    Bare,
    Quoted,
    /// After a quote, which ends the value only if a terminator follows.
    AfterQuote,
}

/// The start of a file, up to the end of a row.
#[derive(Clone, Copy, Default)]
pub struct RowEnd {
    pub bytes: u64,
    pub rows: u64,
}

/// Takes a file piece by piece.
pub struct LineCounter<'a> {
    layout: &'a FileLayout,
    /// The bytes that are in any mark. All others are passed over quickly.
    is_special: [bool; 256],
    place: Place,
    is_escaped: bool,
    /// The latest bytes that could be the start of a terminator.
    recent: Vec<u8>,
    lines: u64,
    bytes: u64,
    chunk_bytes: u64,
    /// The first row end that lies `chunk_bytes` or more after the one before.
    pub chunk_ends: Vec<RowEnd>,
}

impl<'a> LineCounter<'a> {
    pub fn new(layout: &'a FileLayout, chunk_bytes: u64) -> LineCounter<'a> {
        let mut is_special = [false; 256];
        let marks = [&layout.field_end, &layout.line_start, &layout.line_end];
        for &byte in marks
            .into_iter()
            .flatten()
            .chain(&layout.quote)
            .chain(&layout.escape)
        {
            is_special[usize::from(byte)] = true;
        }
        LineCounter {
            layout,
            is_special,
            place: Place::LineStart,
            is_escaped: false,
            recent: Vec::new(),
            lines: 0,
            bytes: 0,
            chunk_bytes,
            chunk_ends: Vec::new(),
        }
    }

    pub fn add(&mut self, piece: &[u8]) {
        for &byte in piece {
            self.bytes += 1;
            if self.is_escaped || !self.is_special[usize::from(byte)] {
                self.is_escaped = false;
                self.add_to_value();
            } else {
                self.add_special(byte);
            }
        }
    }

    fn add_to_value(&mut self) {
        self.recent.clear();
        self.place = match self.place {
            Place::Quoted | Place::AfterQuote => Place::Quoted,
            _ => Place::Bare,
        };
    }

    fn add_special(&mut self, byte: u8) {
        let is_quote = Some(byte) == self.layout.quote;
        match self.place {
            Place::LineStart | Place::FieldStart if is_quote => self.place = Place::Quoted,
            Place::Quoted if is_quote => self.place = Place::AfterQuote,
            // Where the quote is also the escape, it escapes only itself.
            _ if is_quote => self.add_to_value(),
            _ if Some(byte) == self.layout.escape => {
                self.add_to_value();
                self.is_escaped = true;
            }
            Place::Quoted => {}
            _ => self.add_to_terminator(byte),
        }
    }

    fn add_to_terminator(&mut self, byte: u8) {
        let layout = self.layout;
        self.recent.push(byte);
        if self.recent.ends_with(&layout.line_end) {
            self.lines += 1;
            self.place = Place::LineStart;
            self.recent.clear();
            self.note_row_end();
        } else if self.recent.ends_with(&layout.field_end) || self.recent == layout.line_start {
            self.place = Place::FieldStart;
        } else if self.place != Place::AfterQuote {
            self.place = Place::Bare;
        }
        if self.recent.len()
            > layout.line_end.len() + layout.field_end.len() + layout.line_start.len()
        {
            self.recent.remove(0);
        }
    }

    fn note_row_end(&mut self) {
        let chunk_start = self.chunk_ends.last().map_or(0, |end| end.bytes);
        // The statement would pass over the first lines of every chunk.
        if self.bytes - chunk_start >= self.chunk_bytes && self.layout.header_lines == 0 {
            self.chunk_ends.push(RowEnd {
                bytes: self.bytes,
                rows: self.lines,
            });
        }
    }

    /// `None` if the file ends in the middle of a line.
    pub fn rows(&self) -> Option<u64> {
        let rows = self.lines.saturating_sub(self.layout.header_lines);
        (self.place == Place::LineStart).then_some(rows)
    }
}
