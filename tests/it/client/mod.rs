//! `restow mysql`, and the client's flags. The real clients are the reference.

mod command_line;
mod compression;
mod force;
mod option_files;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Output;

use crate::binary::Restow;
use crate::harness::{Db, skip};
use crate::server::{Build, Endpoint};

/// `restow mysql FLAGS c < script`.
fn as_client(db: &Db, flags: &[&str], script: &Path) -> Restow {
    let command = db.connected("mysql").args(flags).arg("c");
    command.stdin(File::open(script).unwrap())
}

/// The same, with the server's own client.
fn real_client(db: &Db, flags: &[&str], script: &Path) -> Output {
    let mut command = db.client();
    command.args(flags).arg("c");
    command.stdin(File::open(script).unwrap()).output().unwrap()
}

/// Where a build's client is, for a test that needs no server.
fn client_program(build: Build) -> Option<PathBuf> {
    if !build.is_installed() {
        skip(&format!("{build} is not installed; `make test` gets it"));
        return None;
    }
    let nowhere = Endpoint {
        flavor: build.flavor(),
        build,
        host: String::new(),
        port: 0,
        user: String::new(),
        password: None,
    };
    Some(nowhere.client().get_program().into())
}
