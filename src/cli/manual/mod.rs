//! `--help`, the man page and the shell completions, all made from the flags' own descriptions.

mod completions;
mod content;
mod help;
mod man_page;

pub use help::help;

/// The text for `restow generate WHAT`, if there is such a thing.
pub fn generate(what: &str) -> Option<String> {
    match what {
        "man" => Some(man_page::man_page()),
        "bash" => Some(completions::bash()),
        "zsh" => Some(completions::zsh()),
        "fish" => Some(completions::fish()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::flags;

    fn read_docs_page(name: &str) -> String {
        std::fs::read_to_string(format!("{}/docs/{name}.md", env!("CARGO_MANIFEST_DIR"))).unwrap()
    }

    #[test]
    fn every_flag_is_everywhere() {
        let texts = [
            help(),
            generate("man").unwrap().replace("\\-", "-"),
            generate("bash").unwrap(),
            generate("zsh").unwrap(),
            generate("fish").unwrap().replace(" -l ", " --"),
            ["usage", "connecting", "client"]
                .map(read_docs_page)
                .concat(),
        ];
        for text in texts {
            for flag in flags::all() {
                assert!(text.contains(flag.long), "{} is not in:\n{text}", flag.long);
            }
        }
    }

    #[test]
    fn the_fish_completions_close_their_quotes() {
        for line in generate("fish").unwrap().lines() {
            let quotes = line.replace("\\'", "").matches('\'').count();
            assert_eq!(quotes % 2, 0, "an open quote in {line}");
        }
    }

    #[test]
    fn the_help_fits_in_80_columns() {
        for line in help().lines() {
            assert!(line.len() <= 80, "{line}");
        }
    }
}
