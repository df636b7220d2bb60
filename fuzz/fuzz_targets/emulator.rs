#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| sandbar::fuzz_emulator(data));
