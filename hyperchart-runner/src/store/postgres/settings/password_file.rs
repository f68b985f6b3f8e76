//! libpq's password file, `~/.pgpass`, whose lines are `HOST:PORT:DATABASE:USER:PASSWORD`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

#[derive(Default)]
pub(super) struct PasswordFile {
    text: String,
    /// Why the file is there and is not used.
    pub problem: Option<String>,
}

impl PasswordFile {
    pub fn read(path: &Path) -> Self {
        let Ok(metadata) = path.metadata() else { return Self::default() };
        let text = if !metadata.is_file() {
            Err("it is not a plain file".to_owned())
        } else if metadata.permissions().mode() & 0o077 != 0 {
            Err("others have access to it; run `chmod 600` on it".to_owned())
        } else {
            super::read_text(path).map_err(|error| error.to_string())
        };
        match text {
            Ok(text) => Self { text, problem: None },
            Err(why) => Self { text: String::new(), problem: Some(format!("{} is not used: {why}", path.display())) },
        }
    }

    /// The password on the first line that matches this host, port, database and user.
    pub fn find(&self, login: [&str; 4]) -> Option<String> {
        let matches = |fields: &Vec<String>| {
            fields.len() > login.len()
                && fields.iter().zip(login).all(|(field, wanted)| field == "*" || field == wanted)
        };
        let mut fields = self.text.lines().filter(|line| !line.starts_with('#')).map(split_fields).find(matches)?;
        Some(fields.swap_remove(login.len())).filter(|password| !password.is_empty())
    }
}

/// Splits at colons. A backslash makes the next character part of the field.
fn split_fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}
