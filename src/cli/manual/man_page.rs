//! The man page, in roff.

use super::content::{self, AS_CLIENT, COMMANDS, DESCRIPTION, EXIT_CODES, SUMMARY};
use crate::cli::flags;

const CLOSING_SECTIONS: &str = "\
.SH ENVIRONMENT
MYSQL_HOST, MYSQL_TCP_PORT, MYSQL_UNIX_PORT, MYSQL_PWD, MYSQL_GROUP_SUFFIX and MYSQL_TEST_LOGIN_FILE, as for the client.
TMPDIR holds compressed or piped input while it loads.
.SH FILES
/etc/my.cnf, /etc/mysql/my.cnf, ~/.my.cnf and ~/.mylogin.cnf, with the groups [client], [mysql], [mariadb-client] and [restow].
.SH SEE ALSO
.BR mysql (1),
.BR mysqldump (1)
";

/// What each is for, and its command.
const EXAMPLES: [(&str, &str); 7] = [
    (
        "Restore a compressed dump into the database shop:",
        "restow restore -h db1 -u admin -p -D shop shop.sql.gz",
    ),
    (
        "Check a dump, and see what would run, without a server:",
        "restow plan -D shop shop.sql.gz",
    ),
    (
        "Refresh staging from a dump of production, and write nowhere else:",
        "restow restore --rename prod=staging --only-database staging prod.sql",
    ),
    (
        "From cron, silent unless something is wrong:",
        "restow restore --quiet --strict --resume -D shop shop.sql.zst",
    ),
    (
        "Copy a database from another server:",
        "mysqldump -h db1 shop | restow restore -h db2 -D shop -",
    ),
    (
        "In a script that has used the client:",
        "restow mysql --login-path=staging shop < shop.sql",
    ),
    (
        "Compare a target with its dump:",
        "restow verify -D shop shop.sql.gz",
    ),
];

pub fn man_page() -> String {
    let version = env!("CARGO_PKG_VERSION");
    let mut page = format!(".TH RESTOW 1 \"\" \"restow {version}\"\n");
    page += &format!(".SH NAME\nrestow \\- {SUMMARY}\n");
    page += ".SH SYNOPSIS\n";
    for command in COMMANDS {
        let synopsis = format!("\\fBrestow {}\\fR {}", command.name, command.arguments);
        page += &tagged_paragraph(&synopsis, &escape(command.description));
    }
    page += &format!(".SH DESCRIPTION\n{}\n", escape(DESCRIPTION));
    page += &format!(".PP\n{}\n", escape(AS_CLIENT));
    page += ".SH OPTIONS\n";
    for flag in flags::all() {
        if let Some(heading) = content::heading_before(flag) {
            page += &format!(".SS {heading}\n");
        }
        let synopsis = format!("\\fB{}\\fR", escape(&content::synopsis(flag)));
        page += &tagged_paragraph(&synopsis, &escape(flag.description));
    }
    page += ".SH EXIT STATUS\n";
    for (code, meaning) in EXIT_CODES {
        page += &tagged_paragraph(code, meaning);
    }
    page += ".SH EXAMPLES\n";
    for (purpose, command) in EXAMPLES {
        page += &tagged_paragraph(&escape(purpose), &format!("\\fB{}\\fR", escape(command)));
    }
    page += CLOSING_SECTIONS;
    page
}

fn tagged_paragraph(tag: &str, body: &str) -> String {
    format!(".TP\n{tag}\n{body}\n")
}

/// `\&` keeps roff from taking a leading dot for a request, and `\-` keeps a dash one that can be pasted.
fn escape(text: &str) -> String {
    format!(
        "\\&{}",
        text.trim().replace('\\', "\\e").replace('-', "\\-")
    )
}
