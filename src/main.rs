//! The `seffer` command.

fn main() {}
