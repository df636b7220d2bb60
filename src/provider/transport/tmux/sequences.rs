//! Just enough of a terminal's syntax to pick short sequences out of a shell's output.

const ESC: u8 = 0x1b;
/// No query is longer. A longer sequence is passed on as if it were text.
const MAX_SEQUENCE_BYTES: usize = 512;

pub enum Piece<'a> {
    Text,
    Escape(u8),
    /// What stands between `ESC [` and the final byte, and that byte.
    Csi(&'a [u8], u8),
    Osc(&'a [u8]),
    Dcs(&'a [u8]),
}

/// Takes the next piece and its bytes off `input`. What it leaves at the end is an unfinished sequence.
pub fn next<'a>(input: &mut &'a [u8]) -> Option<(Piece<'a>, &'a [u8])> {
    let all = *input;
    let (piece, length) = if *all.first()? == ESC {
        let window = &all[..all.len().min(MAX_SEQUENCE_BYTES)];
        sequence(window).or((window.len() == MAX_SEQUENCE_BYTES).then_some((Piece::Text, 1)))?
    } else {
        (Piece::Text, memchr::memchr(ESC, all).unwrap_or(all.len()))
    };
    *input = &all[length..];
    Some((piece, &all[..length]))
}

pub fn pieces(mut bytes: &[u8]) -> impl Iterator<Item = (Piece<'_>, &[u8])> {
    std::iter::from_fn(move || next(&mut bytes))
}

fn sequence(bytes: &[u8]) -> Option<(Piece<'_>, usize)> {
    let (&kind, body) = bytes[1..].split_first()?;
    Some(match kind {
        b'[' => {
            let end = body.iter().position(|byte| !(b' '..b'@').contains(byte))?;
            match body[end] {
                action @ b'@'..=b'~' => (Piece::Csi(&body[..end], action), end + 3),
                _ => (Piece::Text, end + 2),
            }
        }
        b']' | b'P' => {
            let end = body.iter().position(|byte| matches!(*byte, ESC | 0x07 | 0x18 | 0x1a))?;
            let piece = if kind == b']' { Piece::Osc(&body[..end]) } else { Piece::Dcs(&body[..end]) };
            match body[end] {
                0x07 => (piece, end + 3),
                ESC if *body.get(end + 1)? == b'\\' => (piece, end + 4),
                _ => (Piece::Text, end + 2),
            }
        }
        b'('..=b'+' if *body.first()? != ESC => (Piece::Escape(kind), 3),
        b'0'..=b'~' => (Piece::Escape(kind), 2),
        _ => (Piece::Text, 1),
    })
}
