//! Takes `--url` apart into the flags that it stands for. No error shows the URL, which may hold a password.

use percent_encoding::percent_decode_str;
use restow::Problem;
use url::Url;

use super::flags::{self, PASSWORD};
use super::settings::Settings;
use super::usage::usage_error;

const SCHEMES: [&str; 3] = ["mysql", "mariadb", "tidb"];

/// The settings of one source, with the parts of its URL in front, so that its other flags override them.
/// A wrong value among those flags is refused first.
pub fn expand(settings: &Settings) -> Result<Settings, Problem> {
    settings.check_values()?;
    let mut expanded = match settings.value("--url") {
        Some(url) => parse(url)?,
        None => Settings::default(),
    };
    expanded.append(settings);
    Ok(expanded)
}

fn parse(text: &str) -> Result<Settings, Problem> {
    let url = Url::parse(text).map_err(|error| wrong_url(&error.to_string()))?;
    if !SCHEMES.contains(&url.scheme()) || url.cannot_be_a_base() {
        return Err(wrong_url("it starts differently"));
    }
    if url.fragment().is_some() || url.path().contains('@') {
        return Err(wrong_url(
            "write # / ? and @ in the password as %23 %2F %3F and %40",
        ));
    }

    let mut settings = Settings::default();
    let port = url.port().map(|port| port.to_string());
    push_part(&mut settings, "--host", url.host_str());
    push_part(&mut settings, "--port", port.as_deref());
    push_part(&mut settings, "--user", Some(url.username()));
    push_part(&mut settings, PASSWORD, url.password());
    push_part(&mut settings, "--database", url.path().strip_prefix('/'));
    for (key, value) in url.query_pairs() {
        match flags::by_name(&key) {
            Some(flag)
                if flags::value_name(flag).is_some()
                    && (flag.long.starts_with("--ssl-") || flag.long == "--socket") =>
            {
                settings.push(flag.long, Some(value.into_owned()));
            }
            _ => {
                return Err(wrong_url(
                    "only socket and the ssl options can follow the ?",
                ));
            }
        }
    }
    Ok(settings)
}

fn push_part(settings: &mut Settings, name: &'static str, part: Option<&str>) {
    if let Some(part) = part
        && !part.is_empty()
    {
        let decoded = percent_decode_str(part).decode_utf8_lossy();
        settings.push(name, Some(decoded.into_owned()));
    }
}

fn wrong_url(cause: &str) -> Problem {
    usage_error(format!(
        "--url is not mysql://user:password@host:port/database: {cause}"
    ))
}
