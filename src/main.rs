fn main() -> std::process::ExitCode {
    blindgate::main()
}
