//! The conformance inputs in `tests/corpus`; its README says what each one exercises.

use crate::binary::Restow;
use crate::harness::{check_all, file_name, on_each_server, sql_files, test_file};
use crate::server::Flavor;

const WIDTHS: [&str; 3] = ["1", "4", "auto"];

#[test]
fn every_file_ends_as_the_client_leaves_it() {
    on_each_server(|db| {
        let mut files = sql_files(&test_file("corpus"));
        files.retain(|file| {
            db.flavor == Flavor::MariaDb || !file_name(file).ends_with(".mariadb.sql")
        });
        check_all(files, |file| {
            db.assert_same_as_client(file, &WIDTHS);
        });
    });
}

#[test]
fn files_as_saved_end_as_their_clean_twins() {
    let mut files = sql_files(&test_file("corpus/as-saved"));
    files.retain(|file| !file_name(file).ends_with(".clean.sql"));
    on_each_server(|db| {
        check_all(&files, |file| {
            let expected = db.reference(&file.with_extension("clean.sql"));
            for width in WIDTHS {
                db.assert_restores(db.restore().args(["-j", width]).arg(file), &expected);
            }
            let bytes = std::fs::read(file).unwrap();
            db.assert_restores(db.restore().arg("-").piping(bytes), &expected);
        });
    });
}

#[test]
fn refused_files_name_a_line_and_leave_the_target_untouched() {
    on_each_server(|db| {
        db.execute(
            "CREATE TABLE c.bystander (id INT PRIMARY KEY); INSERT INTO c.bystander VALUES (1)",
        );
        check_all(sql_files(&test_file("corpus/refused")), |file| {
            let run = db
                .assert_untouched(db.restore().arg(file), 3)
                .never_prints("ran-42");
            assert!(
                !run.lines_named(file_name(file)).is_empty(),
                "expected file:line\n{run}"
            );
        });
    });
}

#[test]
fn plan_accepts_and_refuses_the_same_files_without_a_server() {
    for (folder, code) in [("corpus", 0), ("corpus/as-saved", 0), ("corpus/refused", 3)] {
        check_all(sql_files(&test_file(folder)), |file| {
            Restow::new("plan")
                .arg(file)
                .run()
                .exits(code)
                .never_prints("ran-42");
        });
    }
}
