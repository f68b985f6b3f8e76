//! Directory names for things that may be called anything.

use sha2::{Digest, Sha256};

const LONGEST: usize = 96;
const HASH_DIGITS: usize = 32;

/// One path segment for `name`, different for different names.
///
/// A short name of letters, digits, `_`, `-` and inner dots is kept. In others, `_` stands for each
/// other character, the end is cut off if need be, and a hash of the whole follows a `~`.
pub fn safe_dir_name(name: &str) -> String {
    let plain = |at: usize, c: char| c.is_ascii_alphanumeric() || c == '_' || (at > 0 && matches!(c, '.' | '-'));
    if (1..=LONGEST).contains(&name.len()) && name.char_indices().all(|(at, c)| plain(at, c)) {
        return name.into();
    }
    let readable = name.char_indices().map(|(at, c)| if plain(at, c) { c } else { '_' });
    let readable: String = readable.take(LONGEST - HASH_DIGITS - 1).collect();
    let hash: String = Sha256::digest(name)[..HASH_DIGITS / 2].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{readable}~{hash}")
}
