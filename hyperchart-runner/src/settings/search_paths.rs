//! Where settings and agent definitions are looked for.

use crate::store::FileStore;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The folder of the user's own charts and settings.
pub(crate) fn user_folder() -> Option<PathBuf> {
    let chosen = FileStore::chosen_home().map(|home| home.join("hypercharts"));
    chosen.or_else(|| Some(std::env::home_dir()?.join(".hypercharts")))
}

/// The user's own folder for `client`.
pub(crate) fn client_folder(client: &str) -> Option<PathBuf> {
    let (variable, default) = match client {
        "claude" => ("CLAUDE_CONFIG_DIR", ".claude"),
        "codex" => ("CODEX_HOME", ".codex"),
        "pi" => ("PI_CODING_AGENT_DIR", ".pi/agent"),
        _ => return None,
    };
    let chosen = std::env::var_os(variable).filter(|dir| !dir.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(std::env::home_dir()?.join(default)))
}

pub(crate) struct SearchPaths {
    /// The working directory and those above it, short of the home directory and of any that all users share.
    pub project: Vec<PathBuf>,
    /// Set for a copy of a project, of which git cannot say whether its files came with a clone.
    pub counts_as_cloned: bool,
    home: Option<PathBuf>,
}

/// As `/tmp` is, where anyone could leave a definition that asks for a shell.
fn is_shared(dir: &Path) -> bool {
    const STICKY_AND_OPEN: u32 = 0o1002;
    dir.metadata().is_ok_and(|found| found.mode() & STICKY_AND_OPEN == STICKY_AND_OPEN)
}

impl SearchPaths {
    pub fn around(work_dir: &Path) -> Self {
        // A new run's directory is as it was typed, and may not exist yet.
        let real = |dir: &Path| dir.ancestors().find_map(|dir| dir.canonicalize().ok()).unwrap_or_default();
        let (work_dir, home) = (real(work_dir), std::env::home_dir());
        let real_home = home.as_ref().and_then(|home| home.canonicalize().ok());
        let project = work_dir.ancestors().take_while(|dir| Some(*dir) != real_home.as_deref() && !is_shared(dir));
        let mut project: Vec<_> = project.map(Path::to_owned).collect();
        if project.is_empty() {
            project.push(work_dir);
        }
        Self { project, counts_as_cloned: false, home }
    }

    /// The nearest `path` at or above the working directory.
    fn in_project(&self, path: &str) -> Option<PathBuf> {
        self.project
            .iter()
            .map(|dir| dir.join(path))
            .find(|path| path.exists() && !crate::sandbox::is_placeholder(path))
    }

    /// `path` in the user's own directory for `client`.
    pub fn in_user_dir(&self, client: &str, path: &str) -> Option<PathBuf> {
        Some(client_folder(client)?.join(path))
    }

    /// The project's settings for Claude Code itself.
    pub fn claude_project_settings(&self) -> Vec<PathBuf> {
        [".claude/settings.json", ".claude/settings.local.json"]
            .iter()
            .filter_map(|name| self.in_project(name))
            .collect()
    }

    pub fn mcp_file(&self) -> Option<PathBuf> {
        self.in_project(".mcp.json")
    }

    /// The settings files for `client`. Later ones win.
    pub fn settings(&self, client: &str) -> Vec<PathBuf> {
        let own = self.in_project(&format!(".{client}/hypercharts/settings.json"));
        let files = [self.in_user_dir(client, "hypercharts/settings.json")].into_iter().flatten();
        files.chain(self.shared_settings()).chain(own).collect()
    }

    /// The settings files that belong to no one client, and so may choose it. Later ones win.
    pub fn shared_settings(&self) -> Vec<PathBuf> {
        let user = user_folder().map(|folder| folder.join("settings.json"));
        user.into_iter().chain(self.project_settings()).collect()
    }

    /// The project's own file among those.
    pub fn project_settings(&self) -> Option<PathBuf> {
        self.in_project(".hypercharts/settings.json")
    }

    /// The folders of definitions for `client` and the chart `id` in `chart_dir`. Earlier ones win, and Claude
    /// Code's serve every client.
    pub fn definitions(&self, client: &str, id: &str, chart_dir: Option<&Path>) -> Vec<PathBuf> {
        // A chart that is one of a crate's several programs has a folder of its own there.
        let private = [format!("src/bin/{id}/agents"), format!("examples/{id}/agents"), "agents".into()];
        let private = private.map(|folder| Some(chart_dir?.join(folder)));
        let shared = [
            self.in_project(&format!(".{client}/agents")),
            self.in_project(".agents"),
            self.in_project(".claude/agents"),
            self.home.as_ref().map(|home| home.join(".agents")),
            self.in_user_dir(client, "agents"),
            self.in_user_dir("claude", "agents"),
        ];
        let mut folders = Vec::new();
        for folder in private.into_iter().chain(shared).flatten() {
            if folder.is_dir() && !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        folders
    }
}
