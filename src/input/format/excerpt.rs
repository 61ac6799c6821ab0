//! Parts of a file of definitions that run at different times, such as a table before its rows and its
//! triggers after them.

use std::ops::Range;

use crate::error::Result;
use crate::input::contents::{Author, Origin, Part};
use crate::input::path::InputPath;
use crate::input::store::Store;

/// A file's text with some of it taken out. The line feeds stay, so that messages give the file's own lines.
pub struct Excerpt {
    pub path: InputPath,
    pub text: Vec<u8>,
}

impl Excerpt {
    /// Takes a range out, and gives it as an excerpt of its own.
    pub fn cut_out(&mut self, range: Range<usize>) -> Excerpt {
        let mut text = line_feeds(&self.text[..range.start]);
        let in_its_place = line_feeds(&self.text[range.clone()]);
        text.extend(self.text.splice(range, in_its_place));
        Excerpt {
            path: self.path.clone(),
            text,
        }
    }

    pub fn into_part(self, author: Author, store: &mut Store) -> Result<Part> {
        let file = store.add_excerpt(&self.path, self.text)?;
        Ok(Part::new(Origin::Open(file), author))
    }
}

fn line_feeds(text: &[u8]) -> Vec<u8> {
    vec![b'\n'; memchr::memchr_iter(b'\n', text).count()]
}
