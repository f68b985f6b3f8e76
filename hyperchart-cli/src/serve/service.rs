//! `hyperchart install service`: a systemd or launchd unit that keeps `serve` running in a project.

use crate::hosts::{current_dir, failed, replace, this_program};
use crate::project;
use hyperchart_runner::cli::CliContext;
use hyperchart_runner::internal::text::quoted;
use hyperchart_runner::store::without_password;
use hyperchart_runner::{Error, Result};
use serde::Serialize;
use sha2::{Digest, Sha256};
use std::io;
use std::path::{Path, PathBuf};

/// What the service needs to find the same runs, programs and ports as the shell that installs it.
const PASSED_ON: [&str; 6] = [
    "PATH",
    "HYPERCHART_HOME",
    "XDG_STATE_HOME",
    "HYPERCHART_INSPECTOR_HOST",
    "HYPERCHART_INSPECTOR_PORT",
    "HYPERCHART_WEBHOOK_ADDRESS",
];

/// What a unit says.
struct Service {
    /// Different for each project.
    name: String,
    program: String,
    dir: String,
    variables: Vec<(&'static str, String)>,
    /// A file of the user's, for secrets.
    secrets: String,
    /// Where launchd puts its output.
    log: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Installed {
    file: PathBuf,
    secrets_file: String,
    /// The command that starts it.
    next: String,
}

pub(crate) fn install_service(cli: &CliContext) -> Result<()> {
    let refusal = |why: &str| Error::System { doing: "write a service's unit".into(), source: io::Error::other(why) };
    let home = std::env::home_dir().ok_or_else(|| refusal("there is no home directory; set HOME"))?;
    let config = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let config = config.unwrap_or_else(|| home.join(".config"));
    let cwd = current_dir()?;
    let dir = project::root(&cwd).unwrap_or(&cwd);
    let text = |path: &Path| {
        let plain = path.to_str().filter(|text| !text.contains(char::is_control) && text.trim() == *text);
        plain.map(String::from).ok_or_else(|| refusal(&format!("a unit cannot name {path:?}; rename it")))
    };

    let mut variables = Vec::new();
    for name in PASSED_ON {
        let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from) else { continue };
        variables.push((name, text(&if name == "HYPERCHART_HOME" { cwd.join(value) } else { value })?));
    }
    // Other users can read a unit's variables.
    let store = cli.given_store();
    let has_password = store.is_some_and(|url| without_password(url) != url);
    variables.extend(store.filter(|_| !has_password).map(|url| ("HYPERCHART_STORE", url.into())));

    let readable = dir.file_name().unwrap_or_default().to_string_lossy();
    let readable: String = readable.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(40).collect();
    let name = format!("hyperchart-{readable}-{}", checksum(&text(dir)?));
    let service = Service {
        program: text(&this_program()?)?,
        dir: text(dir)?,
        variables,
        secrets: text(&config.join(format!("hyperchart/{name}.env")))?,
        log: text(&home.join(format!("Library/Logs/{name}.log")))?,
        name,
    };
    let (file, unit, next) = if cfg!(target_os = "macos") {
        let file = home.join(format!("Library/LaunchAgents/{}.plist", service.name));
        let next = format!("launchctl bootstrap gui/$(id -u) {}", quoted(&text(&file)?));
        (file, service.for_launchd(), next)
    } else {
        let next = format!("systemctl --user daemon-reload && systemctl --user enable --now {}", service.name);
        (config.join(format!("systemd/user/{}.service", service.name)), service.for_systemd(), next)
    };
    write_unit(&file, &unit)?;
    if let Some(url) = store.filter(|_| has_password) {
        keep_store(service.secrets.as_ref(), url)?;
    }

    let installed = Installed { file, secrets_file: service.secrets, next };
    cli.answer(&installed, || {
        format!(
            "wrote {}\nIt runs `serve` in {}. Put the secrets that your runs and webhooks need in {}, one \
             NAME='value' to a line, where only you can read them.\n  next: {}",
            installed.file.display(),
            service.dir,
            installed.secrets_file,
            installed.next
        )
    })
}

fn checksum(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..4])
}

/// `unit` and a last line that shows that nobody has edited it.
fn signed(unit: &str) -> String {
    let (open, close) = if unit.starts_with("<?xml") { ("<!--", " -->") } else { ("#", "") };
    format!("{unit}{open} Written by `hyperchart install service` ({}){close}\n", checksum(unit))
}

fn write_file(file: &Path, content: &str) -> Result<()> {
    let made = file.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.and_then(|()| replace(file, content.as_bytes())).map_err(failed("write", file))
}

/// The text of `file`, which is empty if there is none.
fn read_file(file: &Path) -> Result<String> {
    match std::fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        read => read.map_err(failed("read", file)),
    }
}

fn write_unit(file: &Path, unit: &str) -> Result<()> {
    let found = read_file(file)?;
    let earlier = &found[..found.trim_end().rfind('\n').map_or(0, |end| end + 1)];
    if !found.is_empty() && signed(earlier) != found {
        return Err(failed("replace", file)(io::Error::other("you have edited it; move it away, and install again")));
    }
    write_file(file, &signed(unit))
}

/// Puts a store's URL that has a password among the secrets, which only the user can read.
fn keep_store(file: &Path, url: &str) -> Result<()> {
    let earlier = read_file(file)?;
    let others = earlier.lines().filter(|line| !line.starts_with("HYPERCHART_STORE="));
    let others: String = others.map(|line| format!("{line}\n")).collect();
    write_file(file, &format!("{others}HYPERCHART_STORE='{}'\n", url.replace('\'', "%27")))
}

impl Service {
    fn for_systemd(&self) -> String {
        let plain = |text: &str| text.replace('%', "%%");
        let word = |text: &str| format!("\"{}\"", plain(text).replace('\\', "\\\\").replace('"', "\\\""));
        let variable = |(name, value): &(&str, String)| format!("Environment={}\n", word(&format!("{name}={value}")));
        format!(
            "[Unit]\nDescription=Hyperchart in {dir}\n\n\
             [Service]\nExecStart={program} serve --no-open\nWorkingDirectory={dir}\n{variables}EnvironmentFile=-{secrets}\n\
             Restart=always\nRestartSec=5\n\
             # Runs go on while the server restarts, and a step that runs out of memory does not end them.\n\
             KillMode=process\nOOMPolicy=continue\n\n\
             [Install]\nWantedBy=default.target\n",
            dir = plain(&self.dir),
            program = word(&self.program),
            variables = self.variables.iter().map(variable).collect::<String>(),
            secrets = plain(&self.secrets),
        )
    }

    fn for_launchd(&self) -> String {
        // launchd reads no file of variables itself.
        const START: &str = r#"set -a; if [ -f "$1" ]; then . "$1"; fi; exec "$0" serve --no-open"#;
        let string = |text: &str| {
            format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
        };
        let variables = self.variables.iter().map(|(name, value)| format!("<key>{name}</key>{}", string(value)));
        let entries = [
            ("Label", string(&self.name)),
            (
                "ProgramArguments",
                format!(
                    "<array>{}</array>",
                    ["/bin/sh", "-c", START, &self.program, &self.secrets].map(string).concat()
                ),
            ),
            ("WorkingDirectory", string(&self.dir)),
            ("EnvironmentVariables", format!("<dict>{}</dict>", variables.collect::<String>())),
            ("StandardOutPath", string(&self.log)),
            ("StandardErrorPath", string(&self.log)),
            ("RunAtLoad", "<true/>".into()),
            ("KeepAlive", "<true/>".into()),
            ("AbandonProcessGroup", "<true/>".into()),
        ];
        let entries = entries.map(|(key, value)| format!("  <key>{key}</key>{value}\n")).concat();
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">\n<dict>\n{entries}</dict>\n</plist>\n"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_variables_stay_text_in_both_kinds_of_unit() {
        let service = Service {
            name: "hyperchart-a".into(),
            program: "/my bin/hyperchart".into(),
            dir: "/100% <a&b>".into(),
            variables: vec![("PATH", r#"/"x"\y"#.into())],
            secrets: "/secrets.env".into(),
            log: "/log".into(),
        };
        let systemd = service.for_systemd();
        let lines = [
            r#"ExecStart="/my bin/hyperchart" serve --no-open"#,
            "WorkingDirectory=/100%% <a&b>",
            r#"Environment="PATH=/\"x\"\\y""#,
        ];
        assert!(lines.iter().all(|wanted| systemd.lines().any(|line| line == *wanted)), "{systemd}");
        assert!(service.for_launchd().contains("<key>WorkingDirectory</key><string>/100% &lt;a&amp;b&gt;</string>"));
    }
}
