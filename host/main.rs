//! The `toolcell` command.

// glibc keeps what each thread frees, so with it `serve` would take more memory on more cores.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // In milliseconds. Under load, the default of a second keeps some large calls' memory too long.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10);
    // Otherwise its whole reserve of 1 GiB counts against `ulimit -d`.
    mimalloc::option_set(mimalloc::sys::mi_option_arena_eager_commit, 0);
    toolcell::cli::main()
}
