//! Where people keep keys and logins.

use super::Step;
use std::path::PathBuf;

/// Under the home directory. `docs/sandbox.md` lists them too.
const USUAL: &str = ".ssh .gnupg .password-store .local/share/keyrings Library/Keychains .netrc .git-credentials \
    .config/git/credentials .config/gh .config/glab-cli .aws .azure .config/gcloud .oci .config/doctl .kube .docker \
    .config/rclone .config/op .vault-token .terraform.d/credentials.tfrc.json .pgpass .postgresql .my.cnf .pypirc \
    .cargo/credentials .cargo/credentials.toml .gem/credentials .cache/huggingface/token .claude .claude.json .pi .codex \
    .gemini .config/opencode .local/share/opencode .config/github-copilot .mozilla .config/google-chrome .config/chromium \
    .bash_history .zsh_history";

/// The variables that move some of those, each with the path from what it names.
const MOVED: [(&str, &str); 18] = [
    ("CLAUDE_CONFIG_DIR", ""),
    ("PI_CODING_AGENT_DIR", ""),
    ("CODEX_HOME", ""),
    ("GEMINI_CLI_HOME", ".gemini"),
    ("GNUPGHOME", ""),
    ("GH_CONFIG_DIR", ""),
    ("NETRC", ""),
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", ""),
    ("AZURE_CONFIG_DIR", ""),
    ("CLOUDSDK_CONFIG", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
    ("KUBECONFIG", ""),
    ("DOCKER_CONFIG", ""),
    ("PGPASSFILE", ""),
    ("CARGO_HOME", "credentials.toml"),
    ("XDG_CONFIG_HOME", "gh"),
    ("XDG_DATA_HOME", "opencode"),
];

/// The files and folders that `step` must not read. Most do not exist.
pub(super) fn files(step: &Step) -> Vec<PathBuf> {
    let mut files: Vec<_> = step.home().iter().flat_map(|home| USUAL.split(' ').map(|name| home.join(name))).collect();
    // Without a login, this only says where the registry is, which npm needs to know.
    let npmrc = step.expand("~/.npmrc");
    if std::fs::read_to_string(&npmrc).is_ok_and(|text| text.contains("_auth") || text.contains("_password")) {
        files.push(npmrc);
    }
    let moved = MOVED.iter().filter(|(name, _)| !step.allowed.secrets.iter().any(|secret| secret == name));
    files.extend(moved.filter_map(|(name, inner)| {
        Some(step.expand(&step.variable(name)?).join(inner).components().collect::<PathBuf>())
    }));
    files
}

/// What clients keep among their logins, and their shells need.
pub(super) fn exceptions(step: &Step) -> Vec<PathBuf> {
    let folder = |variable, usual| step.expand(&step.variable(variable).unwrap_or_else(|| String::from(usual)));
    let (claude, pi) = (folder("CLAUDE_CONFIG_DIR", "~/.claude"), folder("PI_CODING_AGENT_DIR", "~/.pi/agent"));
    vec![claude.join("shell-snapshots"), claude.join("local"), pi.join("bin")]
}
