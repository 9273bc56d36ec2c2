//! The `toolcell` command.

// glibc keeps what each thread frees, so with it `serve` would take more memory on more cores.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // In milliseconds. Under load, the default of a second keeps some large calls' memory too long.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10);
    toolcell::cli::main()
}
