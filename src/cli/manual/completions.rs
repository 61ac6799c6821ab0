//! Completion scripts for bash, zsh and fish.

use super::content::COMMANDS;
use crate::cli::flags::{self, Flag, PASSWORD};

/// What a shell should offer for the word after a flag.
enum NextWord {
    /// The word does not belong to the flag.
    Unrelated,
    /// One of these words, which have spaces between them.
    Choice(String),
    File,
    /// Any text. This is what the help calls it.
    Text(&'static str),
}

impl NextWord {
    fn after(flag: Flag) -> NextWord {
        match flags::value_name(flag) {
            None => NextWord::Unrelated,
            // A password must be attached to its flag.
            Some(_) if flag.long == PASSWORD => NextWord::Unrelated,
            Some("FILE") => NextWord::File,
            Some(name) if name.contains('|') => NextWord::Choice(name.replace('|', " ")),
            Some(name) => NextWord::Text(name),
        }
    }
}

fn command_names() -> String {
    COMMANDS.map(|command| command.name).join(" ")
}

pub fn bash() -> String {
    let mut choice_cases = String::new();
    let mut long_names = Vec::new();
    for flag in flags::all() {
        if let NextWord::Choice(words) = NextWord::after(flag) {
            choice_cases += &format!("        {}) words='{words}' ;;\n", flag.long);
        }
        long_names.push(flag.long);
    }
    let long_names = long_names.join(" ");
    let command_names = command_names();
    format!(
        r#"_restow() {{
    local now=${{COMP_WORDS[COMP_CWORD]}} words=
    case ${{COMP_WORDS[COMP_CWORD-1]}} in
{choice_cases}        generate) words='man bash zsh fish' ;;
    esac
    [[ $COMP_CWORD == 1 ]] && words='{command_names}'
    [[ $now == -* ]] && words='{long_names}'
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$now")
}}
complete -o default -F _restow restow
"#
    )
}

pub fn zsh() -> String {
    let mut script = String::from("#compdef restow\n_arguments -s \\\n");
    for flag in flags::all() {
        let description = flag.description.replace('\'', "'\\''").replace(':', "\\:");
        let value = match NextWord::after(flag) {
            NextWord::Unrelated => String::new(),
            NextWord::Choice(words) => format!(":value:({words})"),
            NextWord::File => ":file:_files".to_owned(),
            NextWord::Text(name) => format!(":{name}: "),
        };
        script += &format!("    '*{}[{description}]{value}' \\\n", flag.long);
        if let Some(letter) = flag.short {
            script += &format!("    '*-{letter}[{description}]{value}' \\\n");
        }
    }
    script += &format!("    '1:command:({})' \\\n", command_names());
    script += "    '*:input:_files'\n";
    script
}

pub fn fish() -> String {
    let mut script = String::new();
    for command in COMMANDS {
        script += &format!(
            "complete -c restow -n __fish_use_subcommand -f -a {} -d {}\n",
            command.name,
            quote_for_fish(command.description)
        );
    }
    for flag in flags::all() {
        script += "complete -c restow -l ";
        script += flag.long.trim_start_matches('-');
        if let Some(letter) = flag.short {
            script += &format!(" -s {letter}");
        }
        match NextWord::after(flag) {
            NextWord::Unrelated => {}
            NextWord::Choice(words) => script += &format!(" -x -a '{words}'"),
            NextWord::File => script += " -r",
            NextWord::Text(_) => script += " -x",
        }
        script += &format!(" -d {}\n", quote_for_fish(flag.description));
    }
    script
}

fn quote_for_fish(text: &str) -> String {
    format!("'{}'", text.replace('\'', "\\'"))
}
