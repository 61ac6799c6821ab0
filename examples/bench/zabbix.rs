//! Zabbix's install scripts: a schema, then some 130,000 one-row INSERTs with foreign keys checked.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, iter};

use flate2::read::MultiGzDecoder;
use memchr::memmem;

use crate::dumps::{client, generated};
use crate::measure::{Input, Sample, measure};
use crate::server::Endpoint;

pub const SLICE: usize = 400;

const INSERT: &[u8] = b"\nINSERT INTO ";

pub fn folder() -> Option<PathBuf> {
    env::var_os("RESTOW_ZABBIX")
        .map(PathBuf::from)
        .filter(|folder| folder.join("schema.sql.gz").is_file())
}

pub fn join_scripts(out: &mut dyn Write) -> io::Result<()> {
    ["schema", "images", "data"]
        .into_iter()
        .try_for_each(|name| out.write_all(&script(name)))
}

fn script(name: &str) -> Vec<u8> {
    let file = File::open(
        folder()
            .expect("Zabbix's scripts")
            .join(format!("{name}.sql.gz")),
    );
    let mut bytes = Vec::new();
    file.and_then(|file| io::copy(&mut MultiGzDecoder::new(file), &mut bytes))
        .expect("a readable script");
    bytes
}

/// The client would take most of an hour. This times the whole schema and a slice of the rows, and scales the slice.
pub fn estimate_client(target: &Endpoint) -> Result<Sample, String> {
    let time = |name: &str, sql: &[u8]| {
        let script = generated(&format!("zabbix-{name}.sql"), |out| out.write_all(sql));
        measure(&client(target), Input::File(&script))
    };
    let (data, images) = (script("data"), script("images"));
    let inserts: usize = iter::once(&data)
        .chain([&images])
        .map(|sql| memmem::find_iter(sql, INSERT).count())
        .sum();
    let end = memmem::find_iter(&data, INSERT)
        .nth(SLICE)
        .expect("more rows than the slice");

    let connecting = time("nothing", b"")?.seconds;
    let schema = time("schema", &script("schema"))?;
    let slice = time("slice", &data[..end])?.seconds - connecting;
    Ok(Sample {
        seconds: schema.seconds + slice * inserts as f64 / SLICE as f64,
        ..schema
    })
}
