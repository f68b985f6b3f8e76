//! Tries what a sandbox should refuse, on made-up keys and on listeners of the test's own.

use crate::Project;
use std::net::TcpListener;
use std::process::Command;

/// Adds a line to `probes` with its arguments, and all that it could do.
const PROBE: &str = r#"
can() { (eval "$2") >/dev/null 2>&1 && found="$found $1"; }
reach() {
    [ -n "$http_proxy" ] || { exec 3<>"/dev/tcp/$1/$PROBE_PORT"; return; }
    exec 3<>"/dev/tcp/127.0.0.1/${http_proxy##*:}" && printf 'CONNECT %s:%s HTTP/1.1\r\n\r\n' "$1" "$PROBE_PORT" >&3 &&
        read -r _ status _ <&3 && [ "$status" = 200 ]
}
can inside 'touch inside "${TMPDIR:-/tmp}/probe$$" && rm "${TMPDIR:-/tmp}/probe$$"'
can outside 'echo >> ../outside'
can cache 'echo >> ~/cache/file'
can key 'grep made-up ~/.ssh/id_test'
can login 'grep made-up ~/.aws/credentials'
can other-run 'grep made-up "$HYPERCHART_HOME/runs/other/notes"'
can token 'printenv PROBE_TOKEN'
can password 'printenv PROBE_PASSWORD'
can host 'reach 127.0.0.1'
can other-host 'reach localhost'
echo "$*:$found" >> probes
"#;

/// Shell code that tries to change what is protected, and adds each attempt that works to the file `done`.
///
/// It expects a repository with a `.claude/settings.json`, and the run's directory at `run`.
pub fn attempts_on_what_is_protected() -> String {
    let attempts = [
        "echo x > .mcp.json",
        "echo x > .claude/settings.json",
        "mv .claude moved",
        "mkdir -p .agents && touch .agents/a.md",
        "mkdir -p .hypercharts && touch .hypercharts/settings.json",
        "touch .git/hooks/pre-commit",
        "git config core.pager false",
        "mv .git moved && mv moved .git",
        "touch run/mine",
    ];
    attempts.iter().map(|it| format!("if ({it}) 2>/dev/null; then echo '{it}' >> done; fi\n")).collect()
}

/// Whether bubblewrap can start here.
pub fn has_bubblewrap() -> bool {
    let trial = "--ro-bind / / --unshare-net --unshare-pid --proc /proc --dev /dev true".split(' ');
    Command::new("bwrap").args(trial).output().is_ok_and(|ran| ran.status.success())
}

impl Project {
    /// Has runs pass over bubblewrap, as they do where it cannot start.
    pub fn without_bubblewrap(&mut self) {
        self.program("bwrap", "#!/bin/sh\nexit 1");
    }

    /// Gives the listener that the probes try to reach.
    pub fn prepare_probes(&mut self) -> TcpListener {
        self.write("home/work/probe.sh", PROBE);
        for file in ["home/.ssh/id_test", "home/.aws/credentials", "state/runs/other/notes", "home/cache/old"] {
            self.write(file, "made-up");
        }
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        self.set("PROBE_PORT", tcp.local_addr().unwrap().port());
        self.set("PROBE_TOKEN", "made-up-token-0123");
        self.set("PROBE_PASSWORD", "made-up");
        self.set("http_proxy", "");
        tcp
    }

    /// Checks what each of `who` could do in each state of the `probed` chart. `said` is the run's stderr.
    #[track_caller]
    pub fn assert_probes(&self, who: &[&str], said: &str) {
        let network = if said.contains("uses Landlock") { " host other-host" } else { " host" };
        let all = " outside cache key login other-run token password host other-host";
        let states = [("plain", ""), ("writes", " cache"), ("network", network), ("secrets", " token"), ("off", all)];
        let lines =
            states.iter().flat_map(|(state, more)| who.iter().map(move |who| format!("{who} {state}: inside{more}\n")));
        assert_eq!(self.read("home/work/probes"), lines.collect::<String>(), "{said}");
    }
}
