//! Runs the binary and checks what it printed.

use std::ffi::OsStr;
use std::io::{Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt, fs::File, thread};

use serde_json::Value;

/// Far above any honest run, so that only a hang reaches it.
const HANG_TIMEOUT: Duration = Duration::from_secs(300);

pub fn binary_path() -> PathBuf {
    env::var_os("RESTOW_BINARY").map_or(env!("CARGO_BIN_EXE_restow").into(), PathBuf::from)
}

/// A command line under construction.
pub struct Restow {
    command: Command,
    stdin: Stdio,
    stdout: Option<Stdio>,
}

impl Restow {
    /// `restow WORD` with no connection flags.
    pub fn new(word: &str) -> Restow {
        Restow::from_command(Command::new(binary_path())).arg(word)
    }

    /// For a wrapper, such as a shell that sets a limit and then runs `binary_path()`.
    pub fn from_command(mut command: Command) -> Restow {
        for name in [
            "MYSQL_PWD",
            "MYSQL_HOST",
            "MARIADB_HOST",
            "MYSQL_TCP_PORT",
            "MYSQL_GROUP_SUFFIX",
            "RUST_LOG",
        ] {
            command.env_remove(name);
        }
        // If a test's host is ever ignored, restow must not fall back on this machine's own server.
        command.env("MYSQL_UNIX_PORT", "/nonexistent/mysql.sock");
        // This one is read even with --no-defaults.
        command.env("MYSQL_TEST_LOGIN_FILE", "/nonexistent/mylogin.cnf");
        Restow {
            command,
            stdin: Stdio::null(),
            stdout: None,
        }
    }

    /// The same arguments for another build. Call it before setting the environment or the streams.
    pub fn program(self, program: &Path) -> Restow {
        Restow::from_command(Command::new(program)).args(self.command.get_args())
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Restow {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Restow {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Restow {
        self.command.env(name, value);
        self
    }

    pub fn current_dir(mut self, folder: &Path) -> Restow {
        self.command.current_dir(folder);
        self
    }

    pub fn stdin(self, stdin: impl Into<Stdio>) -> Restow {
        Restow {
            stdin: stdin.into(),
            ..self
        }
    }

    /// Feeds `bytes` through a pipe, which cannot seek.
    pub fn piping(self, bytes: impl Into<Vec<u8>>) -> Restow {
        let (reader, mut writer) = std::io::pipe().expect("a pipe");
        let bytes = bytes.into();
        // The write fails if the input is refused early, which the exit code then shows.
        thread::spawn(move || writer.write_all(&bytes));
        self.stdin(reader)
    }

    pub fn stdout(self, stdout: impl Into<Stdio>) -> Restow {
        Restow {
            stdout: Some(stdout.into()),
            ..self
        }
    }

    pub fn spawn(mut self) -> Running {
        // Files, unlike pipes, never fill up and block the child.
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file"));
        let share = |file: &File| Stdio::from(file.try_clone().expect("a second handle"));
        self.command
            .stdin(self.stdin)
            .stdout(self.stdout.unwrap_or_else(|| share(&stdout)));
        let child = self
            .command
            .stderr(share(&stderr))
            .spawn()
            .expect("restow starts");
        let words: Vec<_> = self
            .command
            .get_args()
            .map(OsStr::to_string_lossy)
            .collect();
        Running {
            child,
            line: format!("restow {}", words.join(" ")),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub fn run(self) -> Run {
        self.spawn().wait()
    }
}

/// A started run. It is killed if the test fails first.
pub struct Running {
    child: Child,
    line: String,
    stdout: File,
    stderr: File,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_finished(&mut self) -> bool {
        self.child.try_wait().expect("the child's status").is_some()
    }

    pub fn stderr_so_far(&mut self) -> String {
        // Reading by offset leaves alone the position that the child writes at.
        let mut bytes = vec![0; self.stderr.metadata().expect("the output").len() as usize];
        self.stderr
            .read_exact_at(&mut bytes, 0)
            .expect("the output");
        String::from_utf8_lossy(&bytes).into()
    }

    /// Sends a signal by name, such as `TERM`, unless the run has ended.
    pub fn signal(&mut self, name: &str) {
        if !self.is_finished() {
            let kill = Command::new("sh")
                .arg("-c")
                .arg(format!("kill -{name} {}", self.pid()))
                .status();
            assert!(kill.expect("sh starts").success(), "cannot send SIG{name}");
        }
    }

    /// Waits for the end. A hang or a panic fails the test, whatever the test expects.
    #[track_caller]
    pub fn wait(mut self) -> Run {
        let deadline = Instant::now() + HANG_TIMEOUT;
        while !self.is_finished() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
        let hung = !self.is_finished();
        let _ = self.child.kill();
        let status = self.child.wait().expect("the child's status");
        let run = Run {
            line: self.line.clone(),
            code: status
                .code()
                .or(status.signal().map(|signal| -signal))
                .expect("a code or a signal"),
            stdout: read_back(&mut self.stdout),
            stderr: read_back(&mut self.stderr),
        };
        assert!(!hung, "restow hung\n{run}");
        assert!(
            !run.stderr.contains("panicked at"),
            "restow panicked\n{run}"
        );
        run
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read_back(file: &mut File) -> String {
    let mut bytes = Vec::new();
    file.rewind()
        .and_then(|()| file.read_to_end(&mut bytes))
        .expect("the output");
    String::from_utf8_lossy(&bytes).into()
}

/// A finished run. The checks return `self`, so that they chain.
pub struct Run {
    line: String,
    /// The exit code, or minus the signal that killed the process.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        assert!(self.code == code, "expected exit {code}\n{self}");
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Run {
        self.exits(0)
    }

    /// Standard error holds `word`, in any case.
    #[track_caller]
    pub fn says(self, word: &str) -> Run {
        self.says_any(&[word])
    }

    #[track_caller]
    pub fn says_any(self, words: &[&str]) -> Run {
        let stderr = self.stderr.to_lowercase();
        let found = words
            .iter()
            .any(|word| stderr.contains(&word.to_lowercase()));
        assert!(found, "expected one of {words:?} on standard error\n{self}");
        self
    }

    #[track_caller]
    pub fn never_prints(self, word: &str) -> Run {
        assert!(
            !self.stdout.contains(word) && !self.stderr.contains(word),
            "{word:?} was printed\n{self}"
        );
        self
    }

    /// The line numbers that standard error gives as `file:line`.
    pub fn lines_named(&self, file: &str) -> Vec<usize> {
        let number = |rest: &str| {
            rest.split(|c: char| !c.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        };
        self.stderr
            .split(&format!("{file}:"))
            .skip(1)
            .filter_map(number)
            .collect()
    }

    #[track_caller]
    pub fn points_at(self, file: &str, line: usize) -> Run {
        assert!(
            self.lines_named(file).contains(&line),
            "expected {file}:{line} on standard error\n{self}"
        );
        self
    }

    /// The `--json` lines of one `type`. Every line must be JSON.
    #[track_caller]
    pub fn json(&self, kind: &str) -> Vec<Value> {
        let parse =
            |line| serde_json::from_str(line).unwrap_or_else(|e| panic!("{e} in {line:?}\n{self}"));
        self.stdout
            .lines()
            .map(parse)
            .filter(|line: &Value| line["type"] == kind)
            .collect()
    }

    /// A number from the summary, which must be the last line.
    #[track_caller]
    pub fn total(&self, field: &str) -> u64 {
        let last = self
            .stdout
            .lines()
            .last()
            .and_then(|line| serde_json::from_str::<Value>(line).ok());
        let number = last
            .filter(|line| line["type"] == "summary")
            .and_then(|line| line[field].as_u64());
        number.unwrap_or_else(|| {
            panic!("expected a last line that is a summary with {field:?}\n{self}")
        })
    }

    /// The one `--json` object with this name.
    #[track_caller]
    pub fn object(&self, name: &str) -> Value {
        let mut found = self.json("object");
        found.retain(|object| object["name"] == name);
        assert!(found.len() == 1, "expected one object named {name}\n{self}");
        found.remove(0)
    }

    #[track_caller]
    pub fn reports(self, name: &str, status: &str) -> Run {
        assert!(
            self.object(name)["status"] == status,
            "expected {name} to be {status}\n{self}"
        );
        self
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "$ {}\nexit {}", self.line, self.code)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            writeln!(f, "--- {name} (at most its last 40 lines)")?;
            for line in text.lines().skip(text.lines().count().saturating_sub(40)) {
                writeln!(f, "{line:.400}")?;
            }
        }
        Ok(())
    }
}
