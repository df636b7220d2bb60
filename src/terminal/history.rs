//! Lines that left the top of the screen, kept as encoded text and wrapped only when shown.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;

use super::block::Block;
use super::line::Line;
use super::scanner::{Scanner, Token};

const BLOCK_LINES: usize = 128;
/// A longer line is broken in two, so that showing any one line stays cheap.
const MAX_LINE_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, Default)]
pub struct HistoryLimits {
    pub lines: usize,
    pub bytes: usize,
}

/// Clones share their blocks, so a snapshot costs next to nothing.
#[derive(Clone, Default)]
pub struct History {
    limits: HistoryLimits,
    /// Every block but the last is full.
    blocks: VecDeque<Arc<Block>>,
    /// Lines at the start of the first block that are no longer part of the history.
    forgotten: usize,
    /// How many lines came before the oldest that is kept.
    first_number: u64,
    len: usize,
    bytes: usize,
    /// The last line goes on in the top row of the screen.
    continues: bool,
    /// The packed block that was read last, and its copy. Reading goes from one line to the next.
    opened: RefCell<(Arc<Block>, Block)>,
}

impl History {
    pub fn new(limits: HistoryLimits) -> Self {
        Self { limits, ..Self::default() }
    }

    /// Lower limits take effect with the next line.
    pub fn set_limits(&mut self, limits: HistoryLimits) {
        self.limits = limits;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn first_number(&self) -> u64 {
        self.first_number
    }

    pub fn line(&self, index: usize) -> Line {
        self.read(index, Line::decode)
    }

    /// Much cheaper than decoding the line.
    pub fn text(&self, index: usize) -> String {
        self.read(index, |mut bytes| {
            let mut scanner = Scanner::default();
            let mut text = String::new();
            while let Some(token) = scanner.next(&mut bytes) {
                match token {
                    Token::Ascii(run) => text.push_str(str::from_utf8(run).unwrap_or_default()),
                    Token::Char(character) => text.push(character),
                    _ => {}
                }
            }
            text
        })
    }

    fn locate(&self, index: usize) -> (&Arc<Block>, usize) {
        let index = index + self.forgotten;
        (&self.blocks[index / BLOCK_LINES], index % BLOCK_LINES)
    }

    fn read<T>(&self, index: usize, decode: impl FnOnce(&[u8]) -> T) -> T {
        let (block, index) = self.locate(index);
        if !block.is_packed() {
            return decode(&block.bytes[block.span(index)]);
        }
        let mut opened = self.opened.borrow_mut();
        if !Arc::ptr_eq(&opened.0, block) {
            *opened = (block.clone(), block.unpacked());
        }
        decode(&opened.1.bytes[block.span(index)])
    }

    fn encoded_length(&self, index: usize) -> usize {
        let (block, index) = self.locate(index);
        block.span(index).len()
    }

    pub fn can_be_packed(&self) -> bool {
        self.blocks.iter().rev().nth(1).is_some_and(|block| !block.is_packed())
    }

    /// Compresses the oldest block that is not yet. The newest is still written to, and never is.
    pub fn pack_some(&mut self) {
        if let Some(block) = self.blocks.iter_mut().rev().skip(1).take_while(|it| !it.is_packed()).last() {
            *block = Arc::new(block.packed());
        }
    }

    /// Adds an encoded row. If it `wrapped`, it must end with the default pen.
    pub fn push(&mut self, row: &[u8], wrapped: bool) {
        let joins = self.continues && self.len > 0 && self.encoded_length(self.len - 1) < MAX_LINE_BYTES;
        if !joins && (self.forgotten + self.len).is_multiple_of(BLOCK_LINES) {
            self.start_block();
        }
        if let Some(block) = self.blocks.back_mut().map(Arc::make_mut) {
            if !joins {
                block.starts.push(block.bytes.len() as u32);
                self.len += 1;
            }
            block.bytes.extend_from_slice(row);
        }
        self.bytes += row.len();
        self.continues = wrapped;
        while self.len > self.limits.lines || self.bytes > self.limits.bytes {
            self.forget_oldest();
        }
    }

    fn start_block(&mut self) {
        let mut likely_bytes = 0;
        if let Some(full) = self.blocks.back_mut().and_then(Arc::get_mut) {
            full.bytes.shrink_to_fit();
            likely_bytes = full.bytes.len() * 9 / 8;
        }
        self.blocks.push_back(Arc::new(Block::with_capacity(likely_bytes, BLOCK_LINES)));
    }

    fn forget_oldest(&mut self) {
        self.bytes -= self.encoded_length(0);
        self.len -= 1;
        self.first_number += 1;
        self.forgotten += 1;
        if self.forgotten == BLOCK_LINES {
            self.blocks.pop_front();
            self.forgotten = 0;
        }
    }

    pub fn pop(&mut self) -> Option<Line> {
        let last = self.len.checked_sub(1)?;
        let line = self.line(last);
        self.bytes -= self.encoded_length(last);
        self.len = last;
        self.continues = false;
        let block = Arc::make_mut(self.blocks.back_mut()?);
        block.bytes.truncate(block.starts.pop()? as usize);
        if block.starts.is_empty() {
            self.blocks.pop_back();
            if let Some(last) = self.blocks.back_mut().filter(|last| last.is_packed()) {
                *last = last.unpacked().into();
            }
        }
        Some(line)
    }

    /// Removes the start of the line that goes on in the top row of the screen.
    pub fn pop_unfinished(&mut self) -> Line {
        if self.continues { self.pop().unwrap_or_default() } else { Line::default() }
    }

    /// The top row was erased, so nothing continues the last line.
    pub fn finish_line(&mut self) {
        self.continues = false;
    }

    pub fn clear(&mut self) {
        *self = Self { first_number: self.first_number + self.len as u64, ..Self::new(self.limits) };
    }
}
