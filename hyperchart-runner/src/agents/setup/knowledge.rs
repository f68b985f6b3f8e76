//! The project's instructions and skills, as text that every client gets after its system prompt.

use super::front_matter;
use crate::settings::SearchPaths;
use crate::text;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

const INSTRUCTION_FILES: [&str; 4] = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];
const RULES_FOLDER: &str = ".claude/rules";
const SKILL_FOLDERS: [&str; 3] = [".claude/skills", ".agents/skills", ".pi/skills"];

/// How many files deep `@path` is followed.
const MOST_IMPORT_DEPTH: usize = 5;

/// How much of one file is given, and of a skill's description, in characters.
const FILE_CHARS: usize = 100_000;
const DESCRIPTION_CHARS: usize = 1_024;

/// The project's folders from its top down to the working directory, and the same in the checkout that a step works in.
pub(in crate::agents) struct ProjectFolders {
    /// The project's folder, and the checkout's.
    levels: Vec<(PathBuf, Option<PathBuf>)>,
}

pub(in crate::agents) struct Knowledge {
    pub text: String,
    /// The folders of the skills that it names.
    pub folders: Vec<PathBuf>,
}

impl ProjectFolders {
    /// `work_dir` stands for `project_dir` in the checkout at `root`.
    pub fn new(project_dir: &Path, work_dir: &Path, root: &Path) -> Self {
        let own = work_dir.ancestors().take_while(|dir| dir.starts_with(root)).map(|dir| dir.canonicalize().ok());
        let mut levels: Vec<_> =
            SearchPaths::around(project_dir).project.into_iter().zip(own.chain(std::iter::repeat(None))).collect();
        levels.reverse();
        Self { levels }
    }

    /// A folder of the project, and the same in the checkout.
    pub(super) fn both(&self, folder: &Path) -> Vec<PathBuf> {
        let own = self.levels.iter().find(|(project, _)| project == folder).and_then(|(_, own)| own.clone());
        own.filter(|own| own != folder).into_iter().chain([folder.into()]).collect()
    }

    pub(super) fn work_dirs(&self) -> Vec<PathBuf> {
        self.levels.last().map(|(project, _)| self.both(project)).unwrap_or_default()
    }

    pub(super) fn is_in_project(&self, path: &Path) -> bool {
        self.levels
            .iter()
            .any(|(project, own)| path.starts_with(project) || own.as_ref().is_some_and(|own| path.starts_with(own)))
    }

    /// The folders that instructions may come from. The levels can go up to `/`, so these end at the top of the
    /// repository, or at a folder above it that has instructions of its own.
    fn instruction_folders(&self) -> Vec<PathBuf> {
        let has =
            |(project, _): &(PathBuf, _), name: &str| self.both(project).iter().any(|dir| dir.join(name).exists());
        let instructs = |level| INSTRUCTION_FILES.iter().chain([&RULES_FOLDER]).any(|name| has(level, name));
        let repository = self.levels.iter().rposition(|level| has(level, ".git"));
        let top = self.levels.iter().position(instructs).into_iter().chain(repository).min();
        self.levels.iter().skip(top.unwrap_or(usize::MAX)).flat_map(|(project, _)| self.both(project)).collect()
    }

    /// Each of `names` at each level. A checkout lacks what git ignores, which then comes from the project.
    fn find(&self, names: &[&str]) -> Vec<PathBuf> {
        let at_level = |project: &PathBuf, name: &&str| {
            self.both(project).into_iter().map(|dir| dir.join(name)).find(|it| it.exists())
        };
        self.levels
            .iter()
            .flat_map(|(project, _)| names.iter().filter_map(move |name| at_level(project, name)))
            .collect()
    }

    /// The project's skills by name, each with its `SKILL.md`. The nearest wins.
    fn skills(&self) -> BTreeMap<String, PathBuf> {
        skills_in(&self.find(&SKILL_FOLDERS)).filter(|(_, file)| self.is_in_project(file)).collect()
    }

    /// The same with the user's own, which a definition may name.
    fn all_skills(&self) -> BTreeMap<String, PathBuf> {
        let home = std::env::home_dir().unwrap_or_default();
        let own = [".agents/skills", ".pi/agent/skills", ".claude/skills"].map(|folder| home.join(folder));
        skills_in(&own).chain(self.skills()).collect()
    }

    pub(super) fn missing_skills<'a>(&self, wanted: &'a [String]) -> impl Iterator<Item = &'a String> + use<'a> {
        let known = if wanted.is_empty() { BTreeMap::new() } else { self.all_skills() };
        wanted.iter().filter(move |name| !known.contains_key(*name))
    }

    /// The instructions and the list of skills if `with_project`, and the whole of each of `wanted_skills`.
    pub fn knowledge(&self, with_project: bool, wanted_skills: &[String], hidden: &[PathBuf]) -> Knowledge {
        let mut reader =
            Reader { folders: self.instruction_folders(), hidden, seen: HashSet::new(), parts: Vec::new() };
        let mut skills = BTreeMap::new();
        if with_project {
            let mut files = self.find(&INSTRUCTION_FILES);
            for folder in self.find(&[RULES_FOLDER]) {
                super::definition::collect_markdown(&folder, MOST_IMPORT_DEPTH, &mut files);
            }
            files.iter().for_each(|file| reader.add(file, MOST_IMPORT_DEPTH));
            if !reader.parts.is_empty() {
                reader.parts.insert(0, "# The project's instructions\n\nFollow these. A folder further down may have an AGENTS.md or a CLAUDE.md of its own.".into());
            }
            skills = self.skills();
        }
        let mut parts = reader.parts;
        let listed: Vec<_> = skills.iter().filter_map(|(name, file)| skill_line(name, file)).collect();
        if !listed.is_empty() {
            parts.push(format!(
                "# Skills\n\nWhen one of these fits the work, read its file and follow it.\n\n{}",
                listed.join("\n")
            ));
        }
        if !wanted_skills.is_empty() {
            for (name, file) in self.all_skills().into_iter().filter(|(name, _)| wanted_skills.contains(name)) {
                let content = text::cut(read(&file).unwrap_or_default().trim().chars(), FILE_CHARS);
                parts.push(format!("# The skill {name}, from {}\n\n{content}", file.display()));
                skills.insert(name, file);
            }
        }
        Knowledge {
            text: parts.join("\n\n"),
            folders: skills.values().filter_map(|file| Some(file.parent()?.into())).collect(),
        }
    }
}

/// A file of prose. A model can make sense of one with a few letters lost, and not of one that is left out.
fn read(file: &Path) -> Option<String> {
    let bytes = text::read_bounded(std::fs::File::open(file).ok()?).ok()?;
    Some(text::with_lf(&text::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned())))
}

fn skills_in(folders: &[PathBuf]) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries: Vec<_> = folders.iter().flat_map(std::fs::read_dir).flatten().flatten().collect();
    entries.into_iter().filter_map(|entry| {
        let file = entry.path().join("SKILL.md").canonicalize().ok().filter(|file| file.is_file())?;
        Some((entry.file_name().to_string_lossy().into_owned(), file))
    })
}

/// Nothing for a skill that only a person may start.
fn skill_line(name: &str, file: &Path) -> Option<String> {
    let content = read(file)?;
    let (fields, body) = front_matter::split(&content).ok()?;
    let description = fields.text("description").unwrap_or_else(|| body.lines().next().unwrap_or_default().into());
    let is_offered = fields.text("disable-model-invocation").as_deref() != Some("true");
    is_offered.then(|| format!("- {name}: {} ({})", text::shortened(&description, DESCRIPTION_CHARS), file.display()))
}

struct Reader<'a> {
    folders: Vec<PathBuf>,
    hidden: &'a [PathBuf],
    /// The texts so far. One file is often a link to another, or a copy of it.
    seen: HashSet<String>,
    parts: Vec<String>,
}

impl Reader<'_> {
    /// Adds a file and those that it imports. An agent can write them, so none may lead out of the project.
    fn add(&mut self, file: &Path, depth: usize) {
        let Ok(real) = file.canonicalize() else { return };
        if !real.is_file()
            || !self.folders.iter().any(|folder| real.starts_with(folder))
            || self.hidden.iter().any(|path| real.starts_with(path))
        {
            return;
        }
        let Some(content) = read(&real) else { return };
        if content.trim().is_empty() || !self.seen.insert(content.clone()) {
            return;
        }
        self.parts.push(format!("## {}\n\n{}", file.display(), text::cut(content.trim().chars(), FILE_CHARS)));
        let prose = content.split('`').step_by(2).flat_map(str::split_whitespace);
        for import in prose.filter_map(|word| word.strip_prefix('@')).filter(|_| depth > 0) {
            self.add(&real.with_file_name(import.trim_end_matches(['.', ',', ')', ':', ';'])), depth - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instructions_and_skills_keep_their_lines_however_they_were_saved() {
        const STEPS: &str = "# Steps\n\n```sh\nmake\n\tmake test\n```";
        for (line_end, last) in [("\n", &b""[..]), ("\r\n", b""), ("\r", b""), ("\n", b" caf\xe9")] {
            let scratch = tempfile::tempdir().unwrap();
            let dir = scratch.path().canonicalize().unwrap();
            let save = |name, text: &str| {
                std::fs::write(dir.join(name), [text.replace('\n', line_end).as_bytes(), last].concat()).unwrap();
            };
            std::fs::create_dir_all(dir.join(".claude/skills/tidy")).unwrap();
            save("AGENTS.md", STEPS);
            save(".claude/skills/tidy/SKILL.md", &format!("---\ndescription: Tidies\n---\n{STEPS}"));
            let text = ProjectFolders::new(&dir, &dir, &dir).knowledge(true, &["tidy".into()], &[]).text;
            assert_eq!(text.matches(STEPS).count(), 2, "{text}");
            assert!(text.contains("- tidy: Tidies ("), "{text}");
        }
    }
}
