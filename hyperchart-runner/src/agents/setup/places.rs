//! Where settings and agent definitions are looked for.

use crate::Runnable;
use std::path::{Path, PathBuf};

pub(super) struct Places {
    /// The working directory and those above it, short of the home directory.
    project: Vec<PathBuf>,
    home: Option<PathBuf>,
    /// The chart's private folders of definitions.
    private: Vec<PathBuf>,
}

impl Places {
    pub fn around(work_dir: &Path, chart: &Runnable) -> Self {
        let home = std::env::home_dir();
        let above = work_dir.ancestors().skip(1).take_while(|dir| Some(*dir) != home.as_deref());
        let project = [work_dir].into_iter().chain(above).map(Path::to_owned).collect();
        // A chart that is one of a crate's several programs has a folder of its own there.
        let id = &chart.chart().id;
        let beside = [format!("src/bin/{id}/agents"), format!("examples/{id}/agents"), "agents".into()];
        let private = chart.dir.iter().flat_map(|dir| beside.iter().map(move |folder| dir.join(folder))).collect();
        Self { project, home, private }
    }

    /// The nearest `path` at or above the working directory.
    fn in_project(&self, path: &str) -> Option<PathBuf> {
        self.project.iter().map(|dir| dir.join(path)).find(|path| path.exists())
    }

    /// `path` in the user's own directory for `client`.
    fn in_user_dir(&self, client: &str, path: &str) -> Option<PathBuf> {
        let (variable, default) = match client {
            "claude" => ("CLAUDE_CONFIG_DIR", ".claude"),
            "pi" => ("PI_CODING_AGENT_DIR", ".pi/agent"),
            _ => return None,
        };
        let chosen = std::env::var_os(variable).filter(|dir| !dir.is_empty()).map(PathBuf::from);
        Some(chosen.or_else(|| Some(self.home.as_ref()?.join(default)))?.join(path))
    }

    /// The settings files for `client`. Later ones win.
    pub fn settings(&self, client: &str) -> Vec<PathBuf> {
        let own = self.in_project(&format!(".{client}/hypercharts/settings.json"));
        let files = [self.in_user_dir(client, "hypercharts/settings.json")].into_iter().flatten();
        files.chain(self.shared_settings()).chain(own).collect()
    }

    /// The settings files that belong to no one client, and so may choose it. Later ones win.
    pub fn shared_settings(&self) -> Vec<PathBuf> {
        let user = crate::Runner::user_folder().map(|folder| folder.join("settings.json"));
        user.into_iter().chain(self.in_project(".hypercharts/settings.json")).collect()
    }

    /// The folders of definitions for `client`. Earlier ones win, and Claude Code's serve every client.
    pub fn definitions(&self, client: &str) -> Vec<PathBuf> {
        let shared = [
            self.in_project(&format!(".{client}/agents")),
            self.in_project(".agents"),
            self.in_project(".claude/agents"),
            self.home.as_ref().map(|home| home.join(".agents")),
            self.in_user_dir(client, "agents"),
            self.in_user_dir("claude", "agents"),
        ];
        let mut folders = Vec::new();
        for folder in self.private.iter().cloned().chain(shared.into_iter().flatten()) {
            if folder.is_dir() && !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        folders
    }
}
