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
    Box::new(Members::new(compression, input, threads::readers()))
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
    fn new(compression: Compression, input: Stream, threads: usize) -> Members {
        Members {
            compression,
            threads,
            output: Box::new(io::empty()),
            pieces: VecDeque::new(),
            uncut: Some(Uncut {
                bytes: Vec::new(),
                error: None,
                input,
                can_be_cut: compression.notices_any_cut() && threads > 1,
            }),
        }
    }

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

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn compress(compression: Compression, bytes: &[u8]) -> Vec<u8> {
        match compression {
            Compression::Zstd => zstd::encode_all(bytes, 1).unwrap(),
            Compression::Bzip2 => {
                let mut encoder =
                    bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
                encoder.write_all(bytes).unwrap();
                encoder.finish().unwrap()
            }
            _ => {
                let mut encoder =
                    flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
                encoder.write_all(bytes).unwrap();
                encoder.finish().unwrap()
            }
        }
    }

    fn noise(length: usize, rng: &mut fastrand::Rng) -> Vec<u8> {
        let mut bytes = vec![0; length];
        rng.fill(&mut bytes);
        bytes
    }

    fn read_all(mut stream: Stream) -> Result<Vec<u8>, io::ErrorKind> {
        let mut bytes = Vec::new();
        stream
            .read_to_end(&mut bytes)
            .map_err(|error| error.kind())?;
        Ok(bytes)
    }

    fn in_pieces(compression: Compression, file: &[u8]) -> Members {
        Members::new(compression, Box::new(Cursor::new(file.to_vec())), 3)
    }

    #[test]
    fn whole_members_are_taken_from_threads() {
        let mut rng = fastrand::Rng::with_seed(1);
        for compression in [Compression::Gzip, Compression::Zstd, Compression::Bzip2] {
            let bytes = noise(1 << 20, &mut rng);
            let members = bytes
                .chunks(100_000)
                .flat_map(|member| compress(compression, member));
            let mut members = in_pieces(compression, &Vec::from_iter(members));
            let mut first = vec![0; 1];
            members.read_exact(&mut first).unwrap();
            assert!(members.uncut.is_some() && !members.pieces.is_empty());
            first.extend(read_all(Box::new(members)).unwrap());
            assert!(first == bytes, "{compression:?}");
        }
    }

    #[test]
    fn false_marks_and_damage_give_what_one_decoder_gives() {
        for seed in 0..60 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let compression = [Compression::Gzip, Compression::Zstd][rng.usize(..2)];
            let mut file = Vec::new();
            for _ in 0..rng.usize(1..8) {
                let mut bytes = noise(rng.usize(..400_000), &mut rng);
                // Noise is stored as it is, so a member inside it looks like the next.
                if rng.u8(..5) == 0 {
                    bytes.extend(compress(compression, b"inside"));
                    bytes.extend(noise(1000, &mut rng));
                }
                file.extend(compress(compression, &bytes));
                if rng.u8(..12) == 0 {
                    file.extend([0; 512]);
                }
            }
            let at = rng.usize(..file.len());
            match rng.u8(..5) {
                0 => file.truncate(at),
                1 => file[at] ^= 1,
                _ => {}
            }
            let input: Stream = Box::new(Cursor::new(file.clone()));
            let one_decoder = compression.decompress(BufReader::new(input), Padding::Allowed);
            let expected = read_all(one_decoder.unwrap());
            assert!(
                read_all(Box::new(in_pieces(compression, &file))) == expected,
                "seed {seed}"
            );
        }
    }
}
