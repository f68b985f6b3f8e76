//! The setting `notify`, and whose may be used.

use super::{SearchPaths, one_setting, user_folder};
use crate::error::AgentError;
use hyperchart::model::value::ValueError;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The program that is told when a run needs a person.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Notifier {
    pub program: String,
    pub args: Vec<String>,
    /// The project, or the user's own folder, so that a relative path in the user's setting never leads into a project.
    pub dir: PathBuf,
}

/// What the settings say for one run.
#[derive(Default)]
pub(crate) struct NotifySetting {
    pub notifier: Option<Notifier>,
    pub is_the_projects: bool,
    /// Says so if the project's was passed over.
    pub notes: Vec<String>,
}

impl NotifySetting {
    /// The project's notifier, or else the user's, for a run in `work_dir` of the chart in `chart_dir`.
    pub fn find(work_dir: &Path, chart_dir: Option<&Path>) -> Result<Self, AgentError> {
        let mut notes = Vec::new();
        if let Some(file) = SearchPaths::around(work_dir).project_settings()
            && let Some(project) = file.ancestors().nth(2)
        {
            match read(&file, project)? {
                Some(notifier) if is_trusted(&file, chart_dir) => {
                    return Ok(Self { notifier, is_the_projects: true, notes });
                }
                Some(_) => notes.push(format!(
                    "`notify` in {} is not used, since it came with the repository and the chart did not; \
                     put it in your own settings",
                    file.display()
                )),
                None => {}
            }
        }
        Ok(Self { notifier: Self::users_own()?, is_the_projects: false, notes })
    }

    pub fn users_own() -> Result<Option<Notifier>, AgentError> {
        let Some(folder) = user_folder() else { return Ok(None) };
        Ok(read(&folder.join("settings.json"), &folder)?.flatten())
    }
}

/// `Some(None)` if the file turns notices off.
fn read(file: &Path, dir: &Path) -> Result<Option<Option<Notifier>>, AgentError> {
    let Some(value) = one_setting::<hyperchart::Value>(file, "notify")? else { return Ok(None) };
    let words = value.decode::<Option<Vec<String>>>().ok().map(Option::unwrap_or_default);
    let Some(words) = words.filter(|words| words.first().is_none_or(|program| !program.trim().is_empty())) else {
        let expected = r#"expected a program and its arguments, such as ["sh", "-c", "cat >> notices.jsonl"]"#;
        return Err(AgentError::Settings { file: file.into(), error: ValueError::new(expected).in_field("notify") });
    };
    let mut words = words.into_iter();
    Ok(Some(words.next().map(|program| Notifier { program, args: words.collect(), dir: dir.into() })))
}

/// Whether the commands in a project's `FOLDER/settings.json` may run, in a run of the chart in `chart_dir`.
pub(crate) fn is_trusted(file: &Path, chart_dir: Option<&Path>) -> bool {
    // Whoever runs a project's chart runs its code anyway. Whoever only works on a repository does not.
    let is_own_chart = chart_dir.zip(file.ancestors().nth(2)).is_some_and(|(dir, project)| dir.starts_with(project));
    is_own_chart || !came_with_a_clone(file)
}

/// Whether git tracks `file`, or a link that leads to it, in a repository with a remote. If git cannot say, it does.
fn came_with_a_clone(file: &Path) -> bool {
    let is_cloned = |path: &Path| {
        let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else { return true };
        let prints_nothing = |args: &[&std::ffi::OsStr]| {
            let mut git = Command::new("git");
            // A repository's own configuration must not name a program to run, nor a hook's variables another one.
            git.args(["-c", "core.fsmonitor=false"]).args(args).current_dir(dir);
            git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
            git.output().is_ok_and(|said| said.status.success() && said.stdout.is_empty())
        };
        dir.ancestors().any(|dir| dir.join(".git").exists())
            && !prints_nothing(&["remote".as_ref()])
            && !prints_nothing(&["ls-files".as_ref(), "--".as_ref(), name])
    };
    let link = file.ancestors().take(2).find(|path| path.is_symlink());
    link.is_some_and(is_cloned) || file.canonicalize().map_or(true, |real| is_cloned(&real))
}
