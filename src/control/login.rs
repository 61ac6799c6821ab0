//! The report for a first connection that failed, with the likely remedy.

use crate::db::codes;
use crate::db::connect::NO_COMMON_CIPHER;
use crate::db::error::DbError;
use crate::error::{Exit, Problem};
use crate::options::{Connection as ConnectionOptions, Options, SslMode};

/// `target` is the place that was tried, as the user should see it.
pub fn login_problem(error: DbError, options: &Options, target: &str) -> Problem {
    let what = if error.code().is_some() {
        format!("cannot log in as {} at {target}", options.connection.user)
    } else {
        format!("cannot connect to {target}")
    };
    let hint = login_hint(&error, &options.connection);
    let exit = options.stop.requested().unwrap_or(Exit::NoConnection);
    let problem = error.into_problem(exit, what);
    match hint {
        Some(hint) => problem.hint(hint),
        None => problem,
    }
}

fn login_hint(error: &DbError, options: &ConnectionOptions) -> Option<&'static str> {
    if error.is_denied_login() && options.password.is_none() {
        return Some("give a password with -p, --password-file or an option file");
    }
    if error.is(codes::SECURE_TRANSPORT_REQUIRED_MYSQL) {
        return Some("the server demands TLS: use --ssl-mode required");
    }
    if error.has_no_common_cipher() {
        return Some(NO_COMMON_CIPHER);
    }
    match error {
        DbError::Setup(cause)
            if cause.contains("certificate") && options.ssl_mode >= SslMode::VerifyCa =>
        {
            Some(
                "the certificate must be signed by --ssl-ca and name this host; --ssl-mode required encrypts without checking it",
            )
        }
        DbError::Network(_) => {
            Some("check that the server runs there; -h, -P and -S choose another place")
        }
        DbError::Setup(_) | DbError::Server(_) => None,
    }
}
