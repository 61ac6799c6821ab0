//! Decompresses the independent members of a file on several threads. bgzip, pzstd and pbzip2 write such files, and so
//! does `cat`.
//!
//! Every member starts with the same four bytes, so the file is cut into pieces where those stand. They can also turn up
//! by chance, and then the piece before them does not decompress to a clean end. From any piece that does not, the rest
//! of the file goes through one decoder. So the bytes and the errors are always those of a single decoder.

use std::collections::VecDeque;
use std::io::{self, BufReader, Cursor, Read};

use crossbeam_channel::{Receiver, bounded};
use memchr::memmem;

use super::compression::Compression;
use super::inflate::Padding;
use super::stream::{self, BUFFER_BYTES, Stream};
use super::threads;

const MARK_BYTES: usize = 4;
/// A smaller piece is not worth a thread.
const SHORTEST_PIECE: usize = 256 << 10;
/// Pieces are held in memory, before and after. These limits leave room for pzstd's frames.
const LONGEST_PIECE: usize = 8 << 20;
const LONGEST_OUTPUT: u64 = 32 << 20;

pub fn decompress(compression: Compression, input: Stream) -> Stream {
    Box::new(Members {
        compression,
        threads: threads::readers(),
        output: Box::new(io::empty()),
        pieces: VecDeque::new(),
        uncut: Some(Uncut {
            bytes: Vec::new(),
            error: None,
            input,
            can_be_cut: compression.notices_any_cut() && threads::readers() > 1,
        }),
    })
}

struct Members {
    compression: Compression,
    threads: usize,
    /// What comes before the pieces.
    output: Stream,
    pieces: VecDeque<Piece>,
    /// What comes after them. `None` once one decoder has taken over.
    uncut: Option<Uncut>,
}

struct Piece {
    compressed: Vec<u8>,
    /// It is closed without a message unless the piece is whole members.
    output: Receiver<Vec<u8>>,
}

/// The input from the start of what is taken to be a member.
struct Uncut {
    bytes: Vec<u8>,
    /// It came after `bytes`.
    error: Option<io::Error>,
    input: Stream,
    can_be_cut: bool,
}

impl Uncut {
    fn cut_piece(&mut self) -> Option<Vec<u8>> {
        let mut searched = SHORTEST_PIECE;
        while self.can_be_cut {
            if let Some(unsearched) = self.bytes.get(searched..) {
                if let Some(found) = memmem::find(unsearched, &self.bytes[..MARK_BYTES]) {
                    let rest = self.bytes.split_off(searched + found);
                    return Some(std::mem::replace(&mut self.bytes, rest));
                }
                searched = searched.max(self.bytes.len() - MARK_BYTES);
            }
            let mut more = self.input.by_ref().take(BUFFER_BYTES as u64);
            let result = more.read_to_end(&mut self.bytes);
            self.can_be_cut =
                matches!(result, Ok(BUFFER_BYTES)) && self.bytes.len() <= LONGEST_PIECE;
            self.error = result.err();
        }
        None
    }
}

impl Members {
    fn start_pieces(&mut self) {
        while self.pieces.len() < self.threads
            && let Some(compressed) = self.uncut.as_mut().and_then(Uncut::cut_piece)
        {
            let (sender, output) = bounded(1);
            let compression = self.compression;
            let _ = threads::start(compressed.clone(), move |compressed| {
                if let Some(bytes) = decompress_whole(compression, compressed) {
                    let _ = sender.send(bytes);
                }
            });
            self.pieces.push_back(Piece { compressed, output });
        }
    }

    /// Puts the next stretch into `output`. False at the end.
    fn move_on(&mut self) -> io::Result<bool> {
        self.start_pieces();
        if let Some(bytes) = self
            .pieces
            .front()
            .and_then(|piece| piece.output.recv().ok())
        {
            self.pieces.pop_front();
            self.output = Box::new(Cursor::new(bytes));
            self.start_pieces();
            return Ok(true);
        }
        let Some(uncut) = self.uncut.take() else {
            return Ok(false);
        };
        let mut rest = stream::rejoin(uncut.bytes, uncut.error, uncut.input);
        while let Some(piece) = self.pieces.pop_back() {
            rest = stream::rejoin(piece.compressed, None, rest);
        }
        let rest = BufReader::with_capacity(BUFFER_BYTES, rest);
        self.output = self.compression.decompress(rest, Padding::Allowed)?;
        Ok(true)
    }
}

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.output.read(buffer)?;
            if length > 0 || buffer.is_empty() || !self.move_on()? {
                return Ok(length);
            }
        }
    }
}

fn decompress_whole(compression: Compression, compressed: Vec<u8>) -> Option<Vec<u8>> {
    let input: Stream = Box::new(Cursor::new(compressed));
    let input = BufReader::with_capacity(BUFFER_BYTES, input);
    let decoder = compression.decompress(input, Padding::Refused).ok()?;
    let mut bytes = Vec::new();
    let length = decoder
        .take(LONGEST_OUTPUT + 1)
        .read_to_end(&mut bytes)
        .ok()?;
    if length as u64 > LONGEST_OUTPUT {
        return None;
    }
    Some(bytes)
}
