//! The `toolcell` command.

fn main() {
    toolcell::cli::main()
}
