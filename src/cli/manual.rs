//! `--help`, the man page and the shell completions, all made from the flags' own descriptions.

use std::fmt::Write;

use super::flags::{self, Flag, GROUPS, value_name};
use super::words::PASSWORD;

const SUMMARY: &str = "restore MySQL, MariaDB and TiDB dumps in parallel";
const COMMANDS: [(&str, &str, &str); 4] = [
    (
        "restore",
        "[options] INPUT...",
        "restore files, directories, or - for standard input",
    ),
    (
        "plan",
        "[options] INPUT...",
        "check the input and show what would run; needs no server",
    ),
    (
        "verify",
        "[options] INPUT...",
        "compare the target with the dump",
    ),
    (
        "generate",
        "man|bash|zsh|fish",
        "print the man page or a shell's completions",
    ),
];
const INPUTS: &str = "Several files are one script, in the order given. An input may be plain SQL, compressed with gzip, \
    zstd or xz, or a directory of mydumper, Dumpling or plain .sql files. Exit 0 means the end state that the mysql client would have left.";
const EXITS: [(&str, &str); 8] = [
    ("0", "done"),
    ("1", "a statement failed, or the target stands in the way"),
    ("2", "wrong usage"),
    ("3", "input refused; the target was not touched"),
    ("4", "cannot connect or log in"),
    ("5", "the target differs from the dump"),
    ("6", "another restore holds the target"),
    ("130, 143", "stopped by SIGINT, SIGTERM"),
];

fn spelling(flag: Flag) -> String {
    let short = flag
        .short
        .map_or("    ".into(), |letter| format!("-{letter}, "));
    match value_name(flag) {
        Some(name) if flag.long == PASSWORD => format!("{short}{}[={name}]", flag.long),
        Some(name) => format!("{short}{} {name}", flag.long),
        None => format!("{short}{}", flag.long),
    }
}

fn heading(flag: Flag) -> Option<&'static str> {
    GROUPS
        .iter()
        .find(|(first, _)| *first == flag.long)
        .map(|(_, heading)| *heading)
}

/// Two columns within 80 characters.
fn columns(left: &str, right: &str, indent: usize) -> String {
    let mut text = if left.len() < indent || indent == 0 {
        format!("{left:indent$}")
    } else {
        format!("{left}\n{:indent$}", "")
    };
    let mut width = indent;
    for word in right.split_whitespace() {
        if width + word.len() >= 80 {
            (text, width) = (format!("{text}\n{:indent$}", ""), indent);
        }
        let gap = if width > indent { " " } else { "" };
        (text, width) = (text + gap + word, width + gap.len() + word.len());
    }
    text + "\n"
}

pub fn help() -> String {
    let mut text = format!("restow: {SUMMARY}\n\nUsage:\n");
    COMMANDS.iter().for_each(|(name, takes, does)| {
        text += &columns(&format!("  restow {name} {takes}"), does, 38)
    });
    text += &format!("\n{}", columns("", INPUTS, 0));
    for flag in flags::all() {
        text.extend(heading(flag).map(|heading| format!("\n{heading}:\n")));
        text += &columns(&format!("  {}", spelling(flag)), flag.description, 32);
    }
    text += "\nExit codes:\n";
    EXITS
        .iter()
        .for_each(|(code, meaning)| text += &columns(&format!("  {code}"), meaning, 12));
    text
}

pub fn generate(what: &str) -> Option<String> {
    let mut text = String::new();
    let written = match what {
        "man" => man(&mut text),
        "bash" => bash(&mut text),
        "zsh" => zsh(&mut text),
        "fish" => fish(&mut text),
        _ => return None,
    };
    written.ok().map(|()| text)
}

fn man(out: &mut String) -> std::fmt::Result {
    let roff = |text: &str| format!("\\&{}", text.trim().replace('-', "\\-"));
    writeln!(
        out,
        ".TH RESTOW 1 \"\" \"restow {}\"\n.SH NAME\nrestow \\- {SUMMARY}\n.SH SYNOPSIS",
        env!("CARGO_PKG_VERSION")
    )?;
    for (name, takes, does) in COMMANDS {
        writeln!(out, ".TP\n\\fBrestow {name}\\fR {takes}\n{}", roff(does))?;
    }
    writeln!(out, ".SH DESCRIPTION\n{}\n.SH OPTIONS", roff(INPUTS))?;
    for flag in flags::all() {
        heading(flag).map_or(Ok(()), |heading| writeln!(out, ".SS {heading}"))?;
        writeln!(
            out,
            ".TP\n\\fB{}\\fR\n{}",
            roff(&spelling(flag)),
            roff(flag.description)
        )?;
    }
    writeln!(out, ".SH EXIT STATUS")?;
    EXITS
        .iter()
        .try_for_each(|(code, meaning)| writeln!(out, ".TP\n{code}\n{meaning}"))?;
    writeln!(
        out,
        ".SH ENVIRONMENT\nMYSQL_HOST, MYSQL_TCP_PORT, MYSQL_UNIX_PORT and MYSQL_PWD, as for the client."
    )?;
    writeln!(
        out,
        "TMPDIR holds compressed or piped input while it loads."
    )?;
    writeln!(
        out,
        ".SH FILES\n/etc/my.cnf, /etc/mysql/my.cnf and ~/.my.cnf, with the groups [client] and [restow]."
    )?;
    writeln!(out, ".SH SEE ALSO\n.BR mysql (1),\n.BR mysqldump (1)")
}

/// The words that a flag's value can be, with spaces between them.
fn choices(flag: Flag) -> Option<String> {
    value_name(flag)
        .filter(|name| name.contains('|'))
        .map(|name| name.replace('|', " "))
}

fn command_names() -> String {
    COMMANDS.map(|(name, ..)| name).join(" ")
}

fn bash(out: &mut String) -> std::fmt::Result {
    writeln!(
        out,
        "_restow() {{\n    local now=${{COMP_WORDS[COMP_CWORD]}} words=\n    case ${{COMP_WORDS[COMP_CWORD-1]}} in"
    )?;
    for flag in flags::all() {
        choices(flag).map_or(Ok(()), |words| {
            writeln!(out, "        {}) words='{words}' ;;", flag.long)
        })?;
    }
    let longs: Vec<&str> = flags::all().iter().map(|flag| flag.long).collect();
    writeln!(
        out,
        "        generate) words='man bash zsh fish' ;;\n    esac\n    [[ $COMP_CWORD == 1 ]] && words='{}'",
        command_names()
    )?;
    writeln!(out, "    [[ $now == -* ]] && words='{}'", longs.join(" "))?;
    writeln!(
        out,
        "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$now\")\n}}\ncomplete -o default -F _restow restow"
    )
}

fn zsh(out: &mut String) -> std::fmt::Result {
    writeln!(out, "#compdef restow\n_arguments -s \\")?;
    for flag in flags::all() {
        let does = flag.description.replace('\'', "'\\''").replace(':', "\\:");
        let value = match (value_name(flag), choices(flag)) {
            (_, Some(words)) => format!(":value:({words})"),
            (Some("FILE"), _) => ":file:_files".into(),
            (Some(name), _) if flag.long != PASSWORD => format!(":{name}: "),
            _ => String::new(),
        };
        for name in [flag.long.to_owned()]
            .into_iter()
            .chain(flag.short.map(|letter| format!("-{letter}")))
        {
            writeln!(out, "    '*{name}[{does}]{value}' \\")?;
        }
    }
    writeln!(
        out,
        "    '1:command:({})' \\\n    '*:input:_files'",
        command_names()
    )
}

fn fish(out: &mut String) -> std::fmt::Result {
    let escaped = |text: &str| text.replace('\'', "\\'");
    for (name, _, does) in COMMANDS {
        writeln!(
            out,
            "complete -c restow -n __fish_use_subcommand -f -a {name} -d '{}'",
            escaped(does)
        )?;
    }
    for flag in flags::all() {
        let short = flag
            .short
            .map(|letter| format!(" -s {letter}"))
            .unwrap_or_default();
        let value = match (value_name(flag), choices(flag)) {
            (_, Some(words)) => format!(" -x -a '{words}'"),
            (Some("FILE"), _) => " -r".into(),
            (Some(_), _) if flag.long != PASSWORD => " -x".into(),
            _ => String::new(),
        };
        writeln!(
            out,
            "complete -c restow -l {}{short}{value} -d '{}'",
            &flag.long[2..],
            escaped(flag.description)
        )?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_is_everywhere() {
        let texts = ["man", "bash", "zsh", "fish"].map(|what| {
            generate(what)
                .unwrap()
                .replace("\\-", "-")
                .replace(" -l ", " --")
        });
        let manual = ["usage", "connecting"].map(|page| {
            std::fs::read_to_string(format!("{}/docs/{page}.md", env!("CARGO_MANIFEST_DIR")))
                .unwrap()
        });
        for text in texts.into_iter().chain([help(), manual.concat()]) {
            flags::all().iter().for_each(|flag| {
                assert!(text.contains(flag.long), "{} is not in:\n{text}", flag.long)
            });
        }
        for line in generate("fish").unwrap().lines() {
            assert_eq!(
                line.replace("\\'", "").matches('\'').count() % 2,
                0,
                "an open quote in {line}"
            );
        }
        assert!(help().lines().all(|line| line.len() <= 80));
    }
}
