//! The inputs, made once and kept under `target/bench`. Remove that folder after changing a generator.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cases::Workload;
use crate::myloader::Myloader;
use crate::server::Endpoint;
use crate::state::State;
use crate::{generate, sakila, zabbix};

pub const FOLDER: &str = "target/bench";
pub const DATABASE: &str = "bench";

/// One workload as one server dumps it.
pub struct Dump {
    workload: Workload,
    folder: PathBuf,
    pub script: PathBuf,
}

impl Dump {
    /// Fills the database, records its state and dumps it, unless that was done before.
    pub fn of(workload: Workload, server: &Endpoint) -> Dump {
        let name = match workload {
            Workload::Medium { extended: true } => "medium".into(),
            Workload::Medium { extended: false } => "medium-one-row".into(),
            _ => format!("{workload:?}").to_lowercase(),
        };
        let folder = Path::new(FOLDER).join(format!("{name}-{}", server.value("SELECT VERSION()")));
        let dump = Dump {
            workload,
            script: folder.join("dump.sql"),
            folder,
        };
        once(&dump.script, |script| {
            eprintln!("making {}", dump.script.display());
            write_file(script, |out| match workload {
                Workload::Small => generate::small(out),
                Workload::Many => generate::many(out, 2000),
                Workload::Big => generate::big(out, generate::BIG_ROWS, true),
                Workload::Medium { .. } => generate::big(out, generate::BIG_ROWS / 5, true),
                Workload::Wide => generate::wide(out),
                Workload::Search => generate::search(out),
                Workload::Export => generate::export(out),
                Workload::Zabbix => zabbix::join_scripts(out),
                Workload::Sakila => sakila::join_scripts(out),
            });
            dump.load(server, script);
            fs::write(dump.folder.join("state"), state_text(server)).expect("the state is saved");
            if !workload.keeps_its_layout() {
                let mut dumper = server.dumper();
                if workload == (Workload::Medium { extended: false }) {
                    dumper.arg("--skip-extended-insert");
                }
                if workload == Workload::Sakila {
                    dumper.arg("--routines");
                }
                must(
                    dumper
                        .arg(DATABASE)
                        .stdout(File::create(script).expect("a file for the dump")),
                );
            }
        });
        dump
    }

    /// The same database in mydumper's format.
    pub fn directory(&self, server: &Endpoint, myloader: &Myloader) -> PathBuf {
        let directory = self.folder.join(format!("mydumper-{}", myloader.version));
        once(&directory, |partial| {
            eprintln!("making {}", directory.display());
            if self.check(server).is_err() {
                self.load(server, &self.script);
            }
            must(&mut myloader.dump(server, partial));
        });
        directory
    }

    fn load(&self, server: &Endpoint, script: &Path) {
        wipe(server, self.workload);
        must(client(server).stdin(File::open(script).expect("the script")));
    }

    /// Compares every definition and row with the database that was dumped.
    pub fn check(&self, server: &Endpoint) -> Result<(), String> {
        let expected = fs::read_to_string(self.folder.join("state")).expect("the saved state");
        let actual = state_text(server);
        match expected
            .lines()
            .zip(actual.lines())
            .find(|(expected, actual)| expected != actual)
        {
            Some((expected, actual)) => Err(format!(
                "end state has {:.200} in place of {:.200}",
                actual.trim(),
                expected.trim()
            )),
            None => Ok(()),
        }
    }
}

pub fn client(target: &Endpoint) -> Command {
    let mut command = target.client();
    // With comments kept, each comment line of a dump would cost the client a round trip.
    command.args(["--skip-comments", DATABASE]);
    command
}

fn state_text(server: &Endpoint) -> String {
    format!("{:#?}", State::capture(server, &[DATABASE]))
}

/// Leaves the database empty, and the disk with nothing left to write.
pub fn wipe(server: &Endpoint, workload: Workload) {
    keep_inodes(Path::new(&server.value("SELECT @@datadir")));
    let charset = if workload == Workload::Zabbix {
        "CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
    } else {
        "CHARACTER SET utf8mb4"
    };
    server.execute(&format!(
        "SET foreign_key_checks = 0; DROP DATABASE IF EXISTS {DATABASE}; CREATE DATABASE {DATABASE} {charset}"
    ));
    must(Command::new("sync").args(["-f", FOLDER]));
}

/// For minutes after many files are deleted, ext4 can take twice as long to make new ones, so each run would
/// pay for the one before it. A second link keeps the small files until the server's folder goes.
fn keep_inodes(data: &Path) {
    let kept = tempfile::tempdir_in(data.join(".."))
        .expect("a folder beside the data")
        .keep();
    for file in fs::read_dir(data.join(DATABASE))
        .into_iter()
        .flatten()
        .flatten()
    {
        if file.metadata().is_ok_and(|meta| meta.len() < 1 << 20) {
            fs::hard_link(file.path(), kept.join(file.file_name())).expect("a hard link");
        }
    }
}

/// A script as `gzip` compresses it.
pub fn gzipped(script: &Path) -> PathBuf {
    let path = script.with_extension("sql.gz");
    once(&path, |partial| {
        let file = File::create(partial).expect("a file for the compressed script");
        must(Command::new("gzip").arg("-c").arg(script).stdout(file));
    });
    path
}

/// A script straight from a generator.
pub fn generated(name: &str, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> PathBuf {
    let path = Path::new(FOLDER).join(name);
    once(&path, |partial| write_file(partial, write));
    path
}

/// Makes `path` under another name first, so that an interrupted run caches nothing.
fn once(path: &Path, make: impl FnOnce(&Path)) {
    if !path.exists() {
        let parent = path.parent().expect("a folder");
        fs::create_dir_all(parent).expect("the cache folder");
        let work = tempfile::Builder::new()
            .prefix("partial-")
            .tempdir_in(parent)
            .expect("a work folder");
        let partial = work.path().join("partial");
        make(&partial);
        fs::rename(partial, path).expect("the input is cached");
    }
}

fn write_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    let mut out = BufWriter::new(File::create(path).expect("a file for the script"));
    write(&mut out)
        .and_then(|()| out.flush())
        .expect("the script is written");
}

fn must(command: &mut Command) {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
}
