//! What the fuzzer checks of any env file.

use super::EnvFile;

/// # Panics
/// If reading it does, or if saving it with Windows line ends changes its variables.
pub fn fuzz_env_file(data: &[u8]) {
    let text = String::from_utf8_lossy(data).replace('\r', "");
    let outside = |name: &str| name.starts_with('A').then(|| "outside".to_owned());
    let variables = |text: &str| EnvFile::parse(text, &outside).ok().map(|file| file.variables);
    assert_eq!(variables(&text), variables(&text.replace('\n', "\r\n")));
}
