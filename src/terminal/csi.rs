//! One control sequence (`ESC [ ...`) and its parameters.

const MAX_PARAMETERS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Csi {
    /// One of `<=>?` before the parameters.
    pub private: Option<u8>,
    pub intermediate: Option<u8>,
    pub action: u8,
    values: [u16; MAX_PARAMETERS],
    /// Bit `n` is set when value `n` follows a colon.
    after_colon: u32,
    last: usize,
    started: bool,
    malformed: bool,
}

impl Csi {
    /// Adds a parameter or intermediate byte.
    #[inline(always)]
    pub fn push(&mut self, byte: u8) {
        match byte {
            _ if self.intermediate.is_some() => self.malformed = true,
            b'0'..=b'9' => {
                let value = &mut self.values[self.last];
                *value = value.saturating_mul(10).saturating_add(u16::from(byte - b'0'));
            }
            b';' | b':' if self.last + 1 < MAX_PARAMETERS => {
                self.last += 1;
                self.after_colon |= u32::from(byte == b':') << self.last;
            }
            b'<'..=b'?' if !self.started => self.private = Some(byte),
            b' '..=b'/' => self.intermediate = Some(byte),
            _ => self.malformed = true,
        }
        self.started = true;
    }

    /// The usual start of a sequence, without a turn through the scanner for each byte. Returns the rest.
    #[inline(always)]
    pub fn push_numbers<'a>(&mut self, mut bytes: &'a [u8]) -> &'a [u8] {
        while let [byte @ (b'0'..=b'9' | b';'), rest @ ..] = bytes {
            self.push(*byte);
            bytes = rest;
        }
        bytes
    }

    /// Adds the final byte, and returns whether the sequence is well formed.
    pub fn finish(&mut self, action: u8) -> bool {
        self.action = action;
        !self.malformed
    }

    pub fn is_sgr(&self) -> bool {
        (self.private, self.intermediate, self.action) == (None, None, b'm')
    }

    pub fn erases_rest_of_row(&self) -> bool {
        (self.private, self.intermediate, self.action, self.values[0]) == (None, None, b'K', 0)
    }

    /// Every value, an omitted one as zero.
    pub fn values(&self) -> &[u16] {
        &self.values[..=self.last]
    }

    pub fn value(&self, index: usize) -> u16 {
        self.values[index]
    }

    /// A count or a one-based position, for which zero means one.
    pub fn count(&self, index: usize) -> u16 {
        self.values[index].max(1)
    }

    /// Each parameter together with the values that colons attach to it.
    pub fn groups(&self) -> impl Iterator<Item = &[u16]> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let attached = self.after_colon.checked_shr(start as u32 + 1).unwrap_or(0).trailing_ones();
            let group = self.values().get(start..=start + attached as usize)?;
            start += group.len();
            Some(group)
        })
    }
}
