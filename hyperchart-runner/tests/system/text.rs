//! Files as people save them, and text that is safe to print.

use crate::support::assert_says;
use hyperchart_runner::internal::text::{self, printable};

#[test]
fn every_way_of_saving_json_gives_the_same_value() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let typed = "\u{feff}\r\n{\"name\":\r\n\"é😀\"}\r\n";
    let utf16 = |order: fn(u16) -> [u8; 2]| typed.encode_utf16().flat_map(order).collect::<Vec<_>>();
    for bytes in [typed[3..].into(), typed.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(text::read(&file).unwrap(), typed[3..]);
        assert_eq!(text::read_json(&file).unwrap().to_string(), r#"{"name":"é😀"}"#);
    }
}

#[test]
fn errors_name_the_file_and_the_cause() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("args.json");
    assert!(text::read(&path).unwrap_err().is_not_found());
    let cases: [(&[u8], _); 3] =
        [(b"{\r\n  \"a\": ?}", "line 2 column 8"), (b"\"caf\xe9\"", "save it as UTF-8"), (&[b'['; 9999], "recursion")];
    for (bytes, cause) in cases {
        std::fs::write(&path, bytes).unwrap();
        assert_says(text::read_json(&path).unwrap_err(), &["args.json", cause]);
    }
    assert_says(text::read("/dev/zero").unwrap_err(), &["limit of 64 MiB"]);
}

#[test]
fn printable_keeps_the_words_and_drops_the_commands() {
    let cases = [
        ("plain\té 😀 שלום\n", "plain\té 😀 שלום\n"),
        ("\x1b[1;31mred\x1b[0m\tx\r\n", "red\tx\n"),
        ("a\x1b]0;title\x07b\x1b]8;;link\x1b\\c", "abc"),
        ("a\0\x08\x7f\u{9b}\u{202e}\u{2066}b", "ab"),
        ("a\x1b]never closed\nnext", "a\nnext"),
    ];
    for (text, expected) in cases {
        assert_eq!(printable(text), expected);
    }
}

#[test]
fn no_short_mixture_gets_a_control_character_through() {
    let parts = ["\x1b", "[", "]", "P", "\x07", "\r", "\t", "\u{9c}", "é", "“", "😀", "\x7f"];
    for number in 0..parts.len().pow(4) {
        let text: String = (0..4).map(|place| parts[number / parts.len().pow(place) % parts.len()]).collect();
        let shown = printable(&text);
        assert!(shown.chars().all(|c| text.contains(c) && (c == '\t' || !c.is_control())), "{text:?} gave {shown:?}");
    }
}
