//! The `blindgate` executable.

//! This is the `blindgate` executable. It picks the allocator and calls the library.

/// Judging mostly makes and drops small JSON values, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    blindgate::main()
}
