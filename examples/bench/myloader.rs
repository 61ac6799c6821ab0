//! myloader and the mydumper beside it, in whichever version is at hand.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::dumps::{DATABASE, FOLDER};
use crate::server::{Endpoint, Flavor, find_program};

/// The thread counts tried beside the defaults.
pub const TUNINGS: [usize; 2] = [16, 64];

pub struct Myloader {
    program: PathBuf,
    pub version: String,
    /// Whether it has the options of 1.0. Debian's 0.10 has only a thread count.
    modern: bool,
}

impl Myloader {
    pub fn find() -> Option<Myloader> {
        let named = env::var_os("MYLOADER").filter(|name| !name.is_empty());
        let program = named
            .map(PathBuf::from)
            .or_else(|| find_program("myloader"))?;
        let says = |flag| {
            let output = Command::new(&program)
                .arg(flag)
                .output()
                .expect("myloader starts");
            String::from_utf8_lossy(&output.stdout).into_owned()
        };
        let version = says("--version")
            .split([' ', ','])
            .nth(1)?
            .trim_start_matches('v')
            .to_string();
        Some(Myloader {
            modern: says("--help").contains("--optimize-keys"),
            version,
            program,
        })
    }

    pub fn dump(&self, server: &Endpoint, directory: &Path) -> Command {
        let mut command = self.connected(&self.program.with_file_name("mydumper"), server);
        command.arg("--outputdir").arg(directory);
        if !self.modern {
            // Unless asked, 0.10 writes one file to a table, which one thread would then load.
            command.args(["--rows", "100000", "--no-locks"]);
        }
        command
    }

    pub fn load(&self, target: &Endpoint, directory: &Path, threads: Option<usize>) -> Command {
        let mut command = self.connected(&self.program, target);
        // Without this it turns the binary log off for its sessions.
        command
            .arg("--directory")
            .arg(directory)
            .arg("--enable-binlog");
        command.args(
            threads
                .map(|threads| self.tuning(threads))
                .iter()
                .flat_map(|flags| flags.split(' ')),
        );
        command
    }

    pub fn tuning(&self, threads: usize) -> String {
        if self.modern {
            format!(
                "-t {threads} --max-threads-for-schema-creation {threads} --optimize-keys=SKIP --checksum=skip"
            )
        } else {
            format!("-t {threads}")
        }
    }

    fn connected(&self, program: &Path, server: &Endpoint) -> Command {
        // The checks that 1.0's packaged configuration sets, without its SQL_LOG_BIN=0. 0.10 reads only [client].
        let unique_checks = u8::from(server.flavor == Flavor::MariaDb);
        let settings = format!(
            "[client]\n[mydumper]\n[myloader]\n\
             [myloader_session_variables]\nUNIQUE_CHECKS={unique_checks}\nFOREIGN_KEY_CHECKS=0\n"
        );
        let file = std::path::absolute(FOLDER)
            .expect("a current folder")
            .join("mydumper.cnf");
        fs::write(&file, settings).expect("myloader's configuration is written");
        let mut command = Command::new(program);
        command.arg("--defaults-file").arg(file);
        if self.modern && server.flavor == Flavor::MySql {
            // It goes by the vendor's name in @@version_comment, and conda-forge's build has none.
            let version = server.value("SELECT SUBSTRING_INDEX(VERSION(), '-', 1)");
            command.arg(format!("--server-version=mysql-{version}"));
        }
        command.args([
            "-h",
            &server.host,
            "-P",
            &server.port.to_string(),
            "-u",
            &server.user,
            "-B",
            DATABASE,
        ]);
        command
    }
}
