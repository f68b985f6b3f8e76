//! The MCP server, Claude Code's hooks, the server of Pi's extension, and `install`, each as a real process.

mod delivery;
mod install;
mod pi;
mod tools;
