//! A crate with two failing tests, to try `fix-tests` on.

mod heat;
mod words;

pub use heat::fahrenheit;
pub use words::words;

#[test]
fn water_boils_at_212() {
    assert_eq!(fahrenheit(100), 212);
}

#[test]
fn extra_spaces_are_not_words() {
    assert_eq!(words(" two  words "), 2);
}
