//! `LOAD DATA LOCAL`.

use super::{Builder, Text};
use crate::input::store::FileId;
use crate::script::contents::Need;
use crate::script::local_file::RowEnd;
use crate::script::objects::ObjectId;
use crate::script::offsets::Offset;
use crate::script::segment::{LocalFile, OtherKind, Rows, SegmentKind};
use crate::sql::names::ObjectKind;
use crate::sql::parse::rows::{Load, OnDuplicate, Positions, Values};

pub struct CountedFile {
    pub id: FileId,
    pub bytes: u64,
    /// Only a dumper's files are counted.
    pub rows: Option<u64>,
    /// Where it can be cut.
    pub chunk_ends: Vec<RowEnd>,
}

impl Builder<'_> {
    pub fn chunk_bytes(&self) -> u64 {
        self.server.chunk_bytes()
    }

    pub fn add_load(&mut self, load: Load, counted: CountedFile, text: &Text) {
        let table = self.resolve(ObjectKind::Table, &load.table);
        self.count_rows(table, counted.rows);
        self.late_indexing.remove(&table);
        let whole = LocalFile {
            id: counted.id,
            start: 0,
            bytes: counted.bytes,
            end: self.script.end,
            is_counted: counted.rows.is_some(),
        };
        let (Some(variables), false) = (load.own_variables, self.is_temporary(table)) else {
            self.push_other_with_file(OtherKind::Delete, Some(table), Some(whole), text);
            return self.need(&Need::LocalInfile, text);
        };
        let mut on_duplicate = load.on_duplicate;
        let mut maybe_missing = Positions::ALL;
        // A dumper gives every key, and no key twice.
        if text.author.is_dump_directory() {
            maybe_missing = Positions::default();
            if on_duplicate == OnDuplicate::Ignore {
                on_duplicate = OnDuplicate::Fail;
            }
        }

        let mut start = RowEnd::default();
        for end in self.ends_of_chunks(table, &counted) {
            for name in &variables {
                self.tracker
                    .overwrite(name, self.script.segments.next_idx());
            }
            let mut file = LocalFile {
                start: start.bytes,
                bytes: end.bytes - start.bytes,
                ..whole
            };
            if end.bytes < counted.bytes {
                file.end = Offset(self.offset.0 + 1);
            }
            let rows = Rows {
                can_be_indexed_later: false,
                table,
                on_duplicate,
                columns: None,
                values: Values {
                    rows: end.rows - start.rows,
                    maybe_null: maybe_missing,
                    maybe_zero: maybe_missing,
                    computed: true,
                },
                file: Some(Box::new(file)),
            };
            self.push(SegmentKind::Rows(Box::new(rows)), text);
            self.need(&Need::LocalInfile, text);
            self.offset = file.end;
            start = end;
        }
    }

    /// The last is the file's end. Journals hold the offsets that follow from these, so the rule may never change.
    fn ends_of_chunks(&self, table: ObjectId, counted: &CountedFile) -> Vec<RowEnd> {
        let mut ends = Vec::new();
        // A chunk that cannot roll back could not be loaded again after an interruption.
        let can_be_cut = self.innodb_tables.contains(&table)
            && self.server.load_data_rolls_back()
            && !self.cuts.are_for_version1;
        if can_be_cut {
            let offsets = (self.script.end.0 - self.offset.0) as usize;
            let stride = (counted.chunk_ends.len() + 1).div_ceil(offsets);
            ends.extend(counted.chunk_ends.iter().skip(stride - 1).step_by(stride));
            ends.retain(|end: &RowEnd| end.bytes < counted.bytes);
        }
        ends.push(RowEnd {
            bytes: counted.bytes,
            rows: counted.rows.unwrap_or(0),
        });
        ends
    }
}
