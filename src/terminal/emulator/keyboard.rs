//! Requests for richer key reports: the kitty protocol and xterm's modifyOtherKeys.

use super::interpreter::Interpreter;
use crate::terminal::csi::Csi;
use crate::terminal::modes::kitty;

const MAX_DEPTH: usize = 16;
pub const MODIFY_OTHER_KEYS: u16 = 4;

/// Each screen has its own flags, so that an editor cannot leave its own to the shell.
#[derive(Default)]
pub struct KittyStacks {
    pushed: Vec<u8>,
    other_screen: (u8, Vec<u8>),
}

impl Interpreter {
    pub fn change_kitty_flags(&mut self, csi: &Csi) {
        let asked = (csi.value(0) & u16::from(kitty::SUPPORTED)) as u8;
        let flags = &mut self.modes.kitty_flags;
        let pushed = &mut self.kitty_stacks.pushed;
        match (csi.private, csi.count(1)) {
            (Some(b'>'), _) => {
                if pushed.len() == MAX_DEPTH {
                    pushed.remove(0);
                }
                pushed.push(std::mem::replace(flags, asked));
            }
            (Some(b'<'), _) => {
                let kept = pushed.len().checked_sub(csi.count(0).into());
                *flags = kept.map_or(0, |kept| pushed[kept]);
                pushed.truncate(kept.unwrap_or(0));
            }
            (_, 1) => *flags = asked,
            (_, 2) => *flags |= asked,
            (_, 3) => *flags &= !asked,
            _ => {}
        }
    }

    pub fn switch_kitty_stack(&mut self) {
        let stacks = &mut self.kitty_stacks;
        let left = (self.modes.kitty_flags, std::mem::take(&mut stacks.pushed));
        (self.modes.kitty_flags, stacks.pushed) = std::mem::take(&mut stacks.other_screen);
        if self.modes.alternate_screen {
            stacks.other_screen = left;
        }
    }

    pub fn change_modify_other_keys(&mut self, csi: &Csi) {
        match (csi.action, csi.values()) {
            (b'm', &[MODIFY_OTHER_KEYS, level, ..]) => self.modes.modify_other_keys = level.min(2) as u8,
            (_, [MODIFY_OTHER_KEYS]) | (b'm', [0]) => self.modes.modify_other_keys = 0,
            _ => {}
        }
    }
}
