//! Restores a dump through the library: `cargo run --example library -- PORT DATABASE FILE`.

use std::process::ExitCode;

use restow::{Event, Options};

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let ([_, database, file], Some(Ok(port))) =
        (&arguments[..], arguments.first().map(|port| port.parse()))
    else {
        eprintln!("usage: library PORT DATABASE FILE");
        return ExitCode::from(2);
    };
    let mut options = Options::default();
    options.inputs.push(file.into());
    options.connection.hosts.push(("127.0.0.1".into(), port));
    options.connection.user = "root".into();
    options.selection.database = Some(database.clone());
    options.selection.create_database = true;

    let summary = restow::restore(&options, |event| match event {
        Event::Object(object) => println!(
            "{} {}: {} rows",
            object.status.as_str(),
            object.name,
            object.rows
        ),
        Event::Problem(problem) => eprintln!("error: {problem}"),
        _ => {}
    });
    ExitCode::from(summary.exit.code())
}
