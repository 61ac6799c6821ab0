//! The results of the script's queries, as the client prints them in batch mode.

use std::io::{self, BufWriter, Write};

use restow::ResultSet;

use super::style::ResultStyle;

pub fn write(result_set: &ResultSet, style: ResultStyle, output: impl Write) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    if style.has_column_names {
        write_line(&result_set.columns, &mut output)?;
    }
    for row in &result_set.rows {
        let mut fields = Vec::new();
        for value in row {
            fields.push(match value {
                None => b"NULL".to_vec(),
                Some(bytes) if style.is_escaped => escape(bytes),
                Some(bytes) => bytes.clone(),
            });
        }
        write_line(&fields, &mut output)?;
    }
    output.flush()
}

fn write_line(fields: &[Vec<u8>], output: &mut impl Write) -> io::Result<()> {
    output.write_all(&fields.join(&b'\t'))?;
    output.write_all(b"\n")
}

fn escape(value: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(value.len());
    for &byte in value {
        match byte {
            0 => escaped.extend(b"\\0"),
            b'\t' => escaped.extend(b"\\t"),
            b'\n' => escaped.extend(b"\\n"),
            b'\\' => escaped.extend(b"\\\\"),
            _ => escaped.push(byte),
        }
    }
    escaped
}
