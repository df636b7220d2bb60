fn main() -> std::process::ExitCode {
    sandbar::main()
}
