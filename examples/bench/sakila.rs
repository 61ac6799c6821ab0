//! The Sakila sample database, which has views, triggers and routines.

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, fs};

pub fn folder() -> Option<PathBuf> {
    let folder = PathBuf::from(env::var_os("RESTOW_DUMPS")?).join("sakila");
    folder.is_dir().then_some(folder)
}

/// Without the name of their database, so that they load into the benchmark's.
pub fn join_scripts(out: &mut dyn Write) -> io::Result<()> {
    for part in ["schema", "data"] {
        let path = folder()
            .expect("Sakila's scripts")
            .join(format!("sakila-mv-{part}.sql"));
        for line in fs::read(path)?.split_inclusive(|&byte| byte == b'\n') {
            match str::from_utf8(line) {
                Ok(text) if text.trim_end().ends_with(" sakila;") => {}
                Ok(text) => out.write_all(text.replace(" sakila.", " ").as_bytes())?,
                Err(_) => out.write_all(line)?,
            }
        }
    }
    Ok(())
}
