//! `make demo`: restores `examples/demo.sql` into a throwaway MariaDB and shows what arrived.
//!
//! Usage, from the top of the repository: `demo COMMAND...`, where the command runs restow.

// Public, because the tests use parts of it that the demo does not.
#[path = "support/server/mod.rs"]
pub mod server;

use std::env;
use std::process::{Command, ExitCode};

use server::{Flavor, Server};

fn main() -> ExitCode {
    let command: Vec<_> = env::args_os().skip(1).collect();
    let Some((program, prefix)) = command.split_first() else {
        eprintln!("usage: demo PATH_TO_RESTOW");
        return ExitCode::from(2);
    };

    println!("Starting a throwaway MariaDB on loopback.");
    let server = Server::start(Flavor::MariaDb, &env::temp_dir(), &[]);
    let args = [
        &["restore".into(), "--no-defaults".into()],
        &server.flags()[..],
        &["examples/demo.sql".into()],
    ];
    let args = args.concat();
    println!("\n$ restow {}", args.join(" "));
    let restored = Command::new(program)
        .args(prefix)
        .args(args)
        .status()
        .expect("restow starts");
    if !restored.success() {
        return ExitCode::FAILURE;
    }

    let query = "SELECT * FROM bookshop.sales";
    println!("\n$ mariadb -e '{query}'");
    let shown = server
        .client()
        .args(["--table", "-e", query])
        .status()
        .expect("the client starts");
    println!("\nRemoving the server and its data.");
    if shown.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
