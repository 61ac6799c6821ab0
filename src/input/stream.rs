//! Streams of bytes that can be read only once, and the adapter that makes one out of a converter.

use std::io::{self, BufRead, Cursor, Read};

use crate::error::Problem;

pub type Stream = Box<dyn Read + Send>;

/// How much is read ahead of a decoder.
pub const BUFFER_BYTES: usize = 64 << 10;

/// Reads up to `length` bytes from the start of a stream. Returns them with a stream that still begins
/// at the first byte.
///
/// An error is not returned here. The new stream gives it in its place, after the bytes that came
/// before it, so that a short file that is cut is treated like a long one.
pub fn peek(mut stream: Stream, length: usize) -> (Vec<u8>, Stream) {
    let mut head = Vec::new();
    let result = stream.by_ref().take(length as u64).read_to_end(&mut head);
    (head.clone(), rejoin(head, result.err(), stream))
}

/// Puts bytes back before the stream that they were read from, with the error that ended the reading.
pub fn rejoin(head: Vec<u8>, error: Option<io::Error>, rest: Stream) -> Stream {
    Box::new(Cursor::new(head).chain(PendingError(error)).chain(rest))
}

/// A reader that fails once if it holds an error, and is otherwise empty.
struct PendingError(Option<io::Error>);

impl Read for PendingError {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        match self.0.take() {
            Some(error) => Err(error),
            None => Ok(0),
        }
    }
}

/// A conversion that makes its output one chunk at a time.
pub trait Converter {
    /// Writes the next chunk to `output`, which is empty. Writing nothing means the end. What is
    /// written before an error still reaches the reader, ahead of the error.
    fn next_chunk(&mut self, output: &mut Vec<u8>) -> io::Result<()>;
}

pub fn from_converter(converter: impl Converter + Send + 'static) -> Stream {
    Box::new(ConvertedStream {
        converter,
        chunk: Cursor::default(),
        pending_error: PendingError(None),
    })
}

struct ConvertedStream<C> {
    converter: C,
    chunk: Cursor<Vec<u8>>,
    pending_error: PendingError,
}

impl<C: Converter> Read for ConvertedStream<C> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.fill_buf()?.is_empty() && self.pending_error.0.is_none() {
            self.chunk.set_position(0);
            self.chunk.get_mut().clear();
            let result = self.converter.next_chunk(self.chunk.get_mut());
            self.pending_error = PendingError(result.err());
        }
        if self.chunk.fill_buf()?.is_empty() {
            return self.pending_error.read(buffer);
        }
        self.chunk.read(buffer)
    }
}

/// Carries a refusal, with its line and remedy, through a stream. `refusal_in` gives it back.
pub fn refusal(problem: Problem) -> io::Error {
    io::Error::other(problem)
}

pub fn refusal_in(error: &io::Error) -> Option<Problem> {
    error.get_ref()?.downcast_ref().cloned()
}
