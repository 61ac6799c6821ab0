//! Client character sets, as far as they matter for finding quotes, reading names and checking text.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Charset {
    /// `utf8mb4`.
    Utf8,
    /// UTF-8 without the characters of four bytes. Servers also call it `utf8`.
    Utf8Mb3,
    Binary,
    Latin1,
    Sjis,
    Gbk,
    Big5,
    /// Any other: no byte of a wide character looks like ASCII punctuation.
    Other,
}

impl Charset {
    pub fn named(name: &str) -> Charset {
        match name.to_ascii_lowercase().as_str() {
            "utf8mb4" | "default" => Charset::Utf8,
            "utf8" | "utf8mb3" => Charset::Utf8Mb3,
            "binary" => Charset::Binary,
            "latin1" => Charset::Latin1,
            "sjis" | "cp932" => Charset::Sjis,
            "gbk" | "gb18030" => Charset::Gbk,
            "big5" => Charset::Big5,
            _ => Charset::Other,
        }
    }

    /// Whether the second byte of a character can be a backslash or a backtick.
    pub fn hides_ascii(self) -> bool {
        matches!(self, Charset::Sjis | Charset::Gbk | Charset::Big5)
    }

    /// How many bytes to step over at the start of `text`, so as not to land inside such a character.
    pub fn width(self, text: &[u8]) -> usize {
        match (self, text) {
            (Charset::Sjis, [0x81..=0x9F | 0xE0..=0xFC, 0x40..=0x7E | 0x80..=0xFC, ..])
            | (Charset::Gbk, [0x81..=0xFE, 0x40..=0x7E | 0x80..=0xFE, ..])
            | (Charset::Big5, [0xA1..=0xF9, 0x40..=0x7E | 0xA1..=0xFE, ..]) => 2,
            _ => 1,
        }
    }

    /// Whether the bytes are known to be well-formed text. Binary strings are taken to be UTF-8,
    /// which is what dumpers write under `SET NAMES binary`.
    pub fn is_surely_valid(self, text: &[u8]) -> bool {
        const FIRST_LEAD_OF_FOUR_BYTES: u8 = 0xF0;
        match self {
            // The server's latin1 has a character for every byte.
            Charset::Latin1 => true,
            Charset::Utf8 | Charset::Binary => str::from_utf8(text).is_ok(),
            Charset::Utf8Mb3 => {
                let highest_byte = text.iter().copied().max().unwrap_or(0);
                highest_byte < FIRST_LEAD_OF_FOUR_BYTES && str::from_utf8(text).is_ok()
            }
            Charset::Sjis | Charset::Gbk | Charset::Big5 | Charset::Other => text.is_ascii(),
        }
    }

    /// The reverse of `decode`.
    pub fn encode(self, text: &str) -> Vec<u8> {
        if self != Charset::Latin1 {
            return text.into();
        }
        text.chars()
            .map(|c| u8::try_from(c).unwrap_or(b'?'))
            .collect()
    }

    /// A name as the server will store it, if that can be known.
    pub fn decode(self, name: Vec<u8>) -> Option<String> {
        match self {
            _ if name.is_ascii() => String::from_utf8(name).ok(),
            Charset::Utf8 | Charset::Utf8Mb3 | Charset::Binary => String::from_utf8(name).ok(),
            // The server's latin1 is ISO 8859-1 outside this range.
            Charset::Latin1 if !name.iter().any(|b| (0x80..0xA0).contains(b)) => {
                Some(name.into_iter().map(char::from).collect())
            }
            _ => None,
        }
    }
}
