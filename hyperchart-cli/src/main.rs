//! The `hyperchart` binary.

fn main() -> std::process::ExitCode {
    hyperchart_cli::main()
}
