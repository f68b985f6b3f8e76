//! Opens the person's browser without putting the token in a command line, which every user can read.

use std::io::Write;
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use tempfile::NamedTempFile;

/// Holds the private pages that lead a browser to the real URL, and removes them when it is dropped.
#[derive(Default)]
pub(super) struct Launcher {
    pages: Mutex<Vec<NamedTempFile>>,
}

impl Launcher {
    pub fn launch(&self, url: &str) -> bool {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let is_remote = ["SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY"].into_iter().any(is_set);
        let has_display = cfg!(target_os = "macos")
            || ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "WSL_DISTRO_NAME"].into_iter().any(is_set);
        !is_remote && has_display && self.start(url).is_ok_and(|started| started)
    }

    fn start(&self, url: &str) -> std::io::Result<bool> {
        let mut page = tempfile::Builder::new().prefix("hyperchart-").suffix(".html").tempfile()?;
        let url = url.replace('&', "&amp;").replace('"', "&quot;");
        write!(page, r#"<!doctype html><title>Hyperchart</title><meta http-equiv="refresh" content="0;url={url}">"#)?;
        let mut openers = open::commands(page.path()).into_iter();
        // Stdout may belong to a protocol, and an opener may last as long as the browser.
        let started = openers.find_map(|mut opener| {
            opener.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
        });
        let Some(mut opener) = started else { return Ok(false) };
        std::thread::Builder::new().spawn(move || opener.wait())?;
        self.pages.lock().unwrap_or_else(PoisonError::into_inner).push(page);
        Ok(true)
    }
}
