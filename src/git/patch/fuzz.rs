//! What the fuzzer checks of any patch.

/// # Panics
/// If a control character would reach a terminal.
pub fn fuzz_patch(data: &[u8]) {
    for line in super::lines(data) {
        assert!(line.text.chars().all(|character| character == '\t' || !character.is_control()));
    }
    if !super::display::has_controls(data) {
        let text = String::from_utf8_lossy(data).replace("\r\n", "\n");
        assert!(text.chars().all(|character| "\t\n".contains(character) || !character.is_control()));
    }
}
