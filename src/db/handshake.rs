//! The driver's handshake, which panics on some packets that it cannot parse.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use mysql::{Conn, OptsBuilder};
use r2d2::ManageConnection;
use r2d2_mysql::MySqlConnectionManager;

thread_local! {
    static IS_IN_HANDSHAKE: Cell<bool> = const { Cell::new(false) };
}

pub enum Handshake {
    Done(Box<Conn>),
    Failed(mysql::Error),
    /// The driver panicked on a packet from the server.
    NotUnderstood,
}

pub fn shake_hands(route: OptsBuilder) -> Handshake {
    silence_panics_in_handshakes();
    IS_IN_HANDSHAKE.set(true);
    let connect = AssertUnwindSafe(|| MySqlConnectionManager::new(route).connect());
    let result = panic::catch_unwind(connect);
    IS_IN_HANDSHAKE.set(false);
    match result {
        Ok(Ok(driver)) => Handshake::Done(Box::new(driver)),
        Ok(Err(error)) => Handshake::Failed(error),
        Err(_) => Handshake::NotUnderstood,
    }
}

/// Catching a panic does not keep it from being printed. Every other panic still reaches the earlier hook,
/// which may be that of a program that uses the library.
fn silence_panics_in_handshakes() {
    static INSTALLED: Once = Once::new();
    // The hook cannot be changed by a thread that is unwinding, as one that cleans up in `drop` may be.
    if std::thread::panicking() {
        return;
    }
    INSTALLED.call_once(|| {
        let earlier_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_IN_HANDSHAKE.get() {
                earlier_hook(info);
            }
        }));
    });
}
