//! Takes a key out of an answer that quotes it, however the answer is cut into pieces.

use bytes::Bytes;
use memchr::memmem;

/// Only a whole key is masked. Masking parts of one would confirm a sandbox's guesses, letter by letter.
pub struct Mask {
    spellings: Vec<Vec<u8>>,
    /// The end of the last piece, if a key begins like that.
    held: Vec<u8>,
}

impl Mask {
    pub fn new(key: &str) -> Self {
        let in_json = serde_json::Value::from(key).to_string();
        let in_json = &in_json[1..in_json.len() - 1];
        let in_url: String = url::form_urlencoded::byte_serialize(key.as_bytes()).collect();
        let mut spellings: Vec<_> =
            [key, in_json, &in_json.replace('/', "\\/"), &in_url].map(Vec::from).into();
        spellings.sort();
        spellings.dedup();
        Self { spellings, held: Vec::new() }
    }

    /// The length stays the same.
    pub fn cover(&self, text: &mut [u8]) {
        for spelling in &self.spellings {
            let starts: Vec<_> = memmem::find_iter(text, spelling).collect();
            for start in starts {
                text[start..start + spelling.len()].fill(b'*');
            }
        }
    }

    pub fn pass(&mut self, piece: &[u8]) -> Bytes {
        let mut text = std::mem::take(&mut self.held);
        text.extend_from_slice(piece);
        self.cover(&mut text);
        let begun =
            |spelling: &Vec<u8>| (1..spelling.len()).rfind(|&length| text.ends_with(&spelling[..length]));
        let held = self.spellings.iter().filter_map(begun).max().unwrap_or(0);
        self.held = text.split_off(text.len() - held);
        text.into()
    }

    pub fn finish(self) -> Bytes {
        self.held.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_masked_wherever_the_answer_is_cut() {
        let answer = r#"sk-sk-a/b+1 "sk-a\/b+1" sk-a%2Fb%2B1 sk-a/"#;
        for size in 1..=answer.len() {
            let mut mask = Mask::new("sk-a/b+1");
            let mut passed: Vec<u8> = answer.as_bytes().chunks(size).flat_map(|it| mask.pass(it)).collect();
            passed.extend(mask.finish());
            assert_eq!(String::from_utf8(passed).unwrap(), r#"sk-******** "*********" ************ sk-a/"#);
        }
    }

    #[test]
    fn a_whole_event_is_never_held_back() {
        assert_eq!(Mask::new("sk-1").pass(b"data: sk-\n\n"), "data: sk-\n\n");
    }
}
