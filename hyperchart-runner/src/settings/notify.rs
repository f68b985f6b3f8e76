//! The setting `notify`.

use super::{SearchPaths, one_setting, user_folder};
use crate::error::AgentError;
use hyperchart::model::value::ValueError;
use std::path::{Path, PathBuf};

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
        let search_paths = SearchPaths::around(work_dir);
        if let Some(file) = search_paths.project_settings()
            && let Some(project) = file.ancestors().nth(2)
        {
            match read(&file, project)? {
                Some(notifier) if search_paths.trusts(&file, chart_dir) => {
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
