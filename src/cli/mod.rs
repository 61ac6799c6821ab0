//! Everything that belongs to the binary. It uses only the library's public items.
//!
//! The arguments, the option files and the environment each give a list of settings. `config` merges the
//! lists, and makes one validated configuration of them. `output` prints what the library then reports.

mod arguments;
mod client_flags;
pub mod command;
pub mod config;
mod connection;
mod connection_url;
mod flag_values;
mod flags;
mod manual;
mod option_files;
pub mod output;
mod redirect;
mod settings;
pub mod signals;
mod small_file;
mod spelling;
mod usage;
