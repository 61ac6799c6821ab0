//! Recognises what a file holds by its first bytes, and undoes compression and UTF-16.

use std::io::{self, BufRead, BufReader, Cursor, Read};

pub type Stream = Box<dyn Read + Send>;

/// Enough to tell every format below.
pub const HEAD: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Plain,
    Gzip,
    Zstd,
    Xz,
    Snappy,
    Utf16 { big_endian: bool },
}

impl Encoding {
    pub fn of(head: &[u8]) -> Encoding {
        match head {
            [0x1F, 0x8B, ..] => Encoding::Gzip,
            // pzstd starts with a skippable frame.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Encoding::Zstd,
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Encoding::Xz,
            [0xFF, 6, 0, 0, b's', b'N', b'a', b'P', ..] => Encoding::Snappy,
            [0xFF, 0xFE, 0, 0, ..] => Encoding::Plain,
            [0xFF, 0xFE, ..] | [1..=0x7F, 0, 1..=0x7F, 0, ..] => {
                Encoding::Utf16 { big_endian: false }
            }
            [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, 1..=0x7F, ..] => {
                Encoding::Utf16 { big_endian: true }
            }
            _ => Encoding::Plain,
        }
    }
}

/// What the bytes are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Sql,
    /// Rows in a dump directory: decompressed, and otherwise as they are.
    Rows,
    /// Rows that a script loads: exactly what the client would send.
    Raw,
}

impl Content {
    pub fn undoes(self, encoding: Encoding) -> bool {
        match encoding {
            Encoding::Plain => false,
            Encoding::Utf16 { .. } => self == Content::Sql,
            _ => self != Content::Raw,
        }
    }
}

pub fn decode(mut stream: Stream, content: Content) -> io::Result<Stream> {
    // Twice compressed is a common accident. The bound stops a file that unpacks to itself.
    for _ in 0..4 {
        let mut head = Vec::new();
        let fault = stream
            .by_ref()
            .take(HEAD as u64)
            .read_to_end(&mut head)
            .err();
        let encoding = Encoding::of(&head);
        let dumped = [&b"-- MySQL dump"[..], b"-- MariaDB dump", b"/*M!999999"]
            .iter()
            .any(|banner| {
                let narrow: Vec<u8> = head.iter().copied().filter(|&b| b != 0).collect();
                memchr::memmem::find(&narrow, banner).is_some()
            });
        stream = Box::new(Cursor::new(head).chain(Failing(fault)).chain(stream));
        if !content.undoes(encoding) {
            break;
        }
        let input = BufReader::with_capacity(1 << 16, stream);
        stream = match encoding {
            Encoding::Plain => Box::new(input),
            Encoding::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Encoding::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(input)?;
                decoder.window_log_max(if cfg!(target_pointer_width = "64") {
                    31
                } else {
                    30
                })?;
                Box::new(decoder)
            }
            Encoding::Xz => Box::new(lzma_rust2::XzReader::new(input, true)),
            Encoding::Snappy => Box::new(snap::read::FrameDecoder::new(input)),
            Encoding::Utf16 { big_endian } => Box::new(Refilled::new(Utf16 {
                input,
                big_endian,
                dumped,
                held_return: false,
            })),
        };
    }
    Ok(stream)
}

/// Gives an error that was met while looking ahead, in its place in the stream.
struct Failing(Option<io::Error>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

/// A conversion that makes its output a piece at a time. No output means the end.
pub trait Refill {
    fn refill(&mut self, output: &mut Vec<u8>) -> io::Result<()>;
}

pub struct Refilled<R> {
    source: R,
    output: Cursor<Vec<u8>>,
    fault: Failing,
}

impl<R> Refilled<R> {
    pub fn new(source: R) -> Self {
        Refilled {
            source,
            output: Cursor::default(),
            fault: Failing(None),
        }
    }
}

impl<R: Refill> Read for Refilled<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.output.fill_buf()?.is_empty() && self.fault.0.is_none() {
            self.output.set_position(0);
            self.output.get_mut().clear();
            self.fault.0 = self.source.refill(self.output.get_mut()).err();
        }
        self.output.by_ref().chain(&mut self.fault).read(buffer)
    }
}

struct Utf16 {
    input: BufReader<Stream>,
    big_endian: bool,
    /// A dumper's output that PowerShell saved: it put a CR before every line feed.
    dumped: bool,
    held_return: bool,
}

impl Utf16 {
    fn unit(&mut self) -> io::Result<u16> {
        let mut bytes = [0; 2];
        self.input.read_exact(&mut bytes)?;
        Ok(if self.big_endian {
            u16::from_be_bytes(bytes)
        } else {
            u16::from_le_bytes(bytes)
        })
    }
}

impl Refill for Utf16 {
    fn refill(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        while output.len() < 1 << 16 && !self.input.fill_buf()?.is_empty() {
            let first = self.unit()?;
            let second = if (0xD800..0xDC00).contains(&first) {
                Some(self.unit()?)
            } else {
                None
            };
            let Some(Ok(character)) = char::decode_utf16([first].into_iter().chain(second)).next()
            else {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "invalid UTF-16"));
            };
            if self.held_return && character != '\n' {
                output.push(b'\r');
            }
            self.held_return = self.dumped && character == '\r';
            if !self.held_return {
                output.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        Ok(())
    }
}

/// Names a format that restow does not read, with the remedy.
pub fn foreign_format(head: &[u8]) -> Option<(&'static str, &'static str)> {
    const UNPACK: &str = "unpack it, and give restow the files or the directory";
    const DECOMPRESS: &str = "decompress it into a pipe, and give restow - as its input";
    const OTHER: &str = "restow reads SQL dumps of MySQL, MariaDB and TiDB";
    let starts = |magic: &[u8]| head.starts_with(magic);
    let text = head
        .strip_prefix(b"\xEF\xBB\xBF")
        .unwrap_or(head)
        .trim_ascii_start()
        .to_ascii_lowercase();
    let holds = |words: &[u8]| memchr::memmem::find(&text[..text.len().min(64)], words).is_some();
    Some(match () {
        () if starts(b"PK\x03\x04") || starts(b"PK\x05\x06") => ("a zip archive", UNPACK),
        () if head.get(257..262) == Some(b"ustar") && head.contains(&0) => {
            ("a tar archive", UNPACK)
        }
        () if starts(b"7z\xBC\xAF") => ("a 7-Zip archive", UNPACK),
        () if starts(b"Rar!") => ("a RAR archive", UNPACK),
        () if starts(b"BZh") => ("compressed with bzip2", DECOMPRESS),
        () if starts(b"\x04\x22\x4D\x18") => ("compressed with lz4", DECOMPRESS),
        () if starts(b"Salted__") || starts(b"-----BEGIN ") || starts(b"age-encryption") => (
            "encrypted",
            "decrypt it into a pipe, and give restow - as its input",
        ),
        () if starts(b"\xFF\xFE\0\0") || starts(b"\0\0\xFE\xFF") => {
            ("UTF-32 text", "convert it to UTF-8")
        }
        () if starts(b"PGDMP") || holds(b"\n-- postgresql database") => {
            ("a PostgreSQL dump (pg_dump)", OTHER)
        }
        () if starts(b"SQLite format 3") || text.starts_with(b"pragma ") => {
            ("an SQLite database or dump", OTHER)
        }
        () if starts(b"XBSTCK01") => (
            "a physical backup (xbstream)",
            "restore it with xtrabackup or mariadb-backup",
        ),
        () if starts(b"\xFEbin") => ("a binary log", "pipe it through mysqlbinlog"),
        () if starts(b"\n-- metadata") => (
            "a mydumper stream",
            "dump into a directory, without --stream",
        ),
        () if text.starts_with(b"<?xml") => ("an XML file", OTHER),
        () if text.starts_with(b"<") => {
            ("an HTML page", "the download may have saved an error page")
        }
        () if text.starts_with(b"{") || text.starts_with(b"[{") => ("a JSON file", OTHER),
        () if head.len() >= 64 && head[..64].iter().all(|&b| b == 0) => {
            ("filled with zero bytes", OTHER)
        }
        () => return None,
    })
}
