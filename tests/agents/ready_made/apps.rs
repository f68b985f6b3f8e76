//! Small projects with no dependencies, whose set-up and check the charts must find for themselves.

/// A library with the function `double`, and a test of it.
pub struct App {
    /// All its files but the source.
    pub files: &'static [(&'static str, &'static str)],
    pub source_path: &'static str,
    /// The source of a function that multiplies by `FACTOR`, and is called `NAME`.
    function: &'static str,
    /// The shell command that runs its test.
    pub check: &'static str,
}

impl App {
    /// A source with a function for each name and factor.
    pub fn source(&self, functions: &[(&str, u8)]) -> String {
        let source =
            |(name, factor): &(&str, u8)| self.function.replace("NAME", name).replace("FACTOR", &factor.to_string());
        functions.iter().map(source).collect()
    }
}

pub const RUST: App = App {
    files: &[
        ("Cargo.toml", "[package]\nname = \"app\"\nedition = \"2024\"\n"),
        (".gitignore", "/target\n/Cargo.lock\n"),
        ("tests/double.rs", "#[test]\nfn doubles() {\n    assert_eq!(app::double(2), 4, \"it does not double\");\n}\n"),
    ],
    source_path: "src/lib.rs",
    function: "pub fn NAME(n: i32) -> i32 {\n    n * FACTOR\n}\n",
    check: "cargo test --quiet",
};

pub const JAVASCRIPT: App = App {
    files: &[
        ("package.json", r#"{"name": "app", "type": "module", "scripts": {"test": "node --test"}}"#),
        (".gitignore", "/node_modules\n"),
        (
            "double.test.js",
            "import assert from 'node:assert';\nimport { double } from './index.js';\n\
             assert.equal(double(2), 4, 'it does not double');\n",
        ),
    ],
    source_path: "index.js",
    function: "export const NAME = (n) => n * FACTOR;\n",
    check: "npm test",
};
