//! What a client prints on stderr: its last words if it dies, and a provider's `Retry-After` if it traces requests.

use crate::jobs::Tail;
use crate::text;

/// A longer line is taken in parts.
const LONGEST_LINE: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Stderr {
    /// The header of the last answer that was an error, if it had one.
    pub retry_after: Option<String>,
    is_in_error: bool,
    line: Vec<u8>,
    tail: Tail,
}

impl Stderr {
    pub fn push(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(part);
            if part.ends_with(b"\n") || self.line.len() > LONGEST_LINE {
                self.end_line();
            }
        }
    }

    /// The trace is never kept, since it shows keys.
    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let text = text::printable(&String::from_utf8_lossy(&line)).to_ascii_lowercase();
        let text = text.trim_start_matches("[fetch]").trim();
        let Some(answer) = text.strip_prefix("< ") else {
            if !text.starts_with("> ") && !text.is_empty() {
                self.tail.push(&line);
            }
            return;
        };
        if let Some(status) =
            answer.split(' ').take(2).find_map(|word| word.parse::<u16>().ok()).filter(|_| !answer.contains(':'))
        {
            self.is_in_error = status >= 429;
            self.retry_after.take_if(|_| self.is_in_error);
        } else if let Some(value) = answer.strip_prefix("retry-after:").filter(|_| self.is_in_error) {
            self.retry_after = Some(value.trim().into());
        }
    }

    pub fn last_words(&mut self, most_chars: usize) -> String {
        self.end_line();
        self.tail.text(most_chars)
    }
}
