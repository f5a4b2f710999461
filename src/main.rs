fn main() -> std::process::ExitCode {
    copilot_ask::cli::main()
}
