//! What a program has asked of its terminal.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum MouseTracking {
    #[default]
    Off,
    Presses,
    Clicks,
    Drags,
    AllMotion,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MouseEncoding {
    #[default]
    Bytes,
    Utf8,
    Sgr,
    Decimal,
}

/// Flags of the kitty keyboard protocol.
pub mod kitty {
    pub const DISAMBIGUATE: u8 = 1;
    pub const ALTERNATE_KEYS: u8 = 4;
    pub const ALL_KEYS: u8 = 8;
    pub const TEXT: u8 = 16;
    /// Key releases (2) are not asked of the outer terminal, so they are not offered.
    pub const SUPPORTED: u8 = DISAMBIGUATE | ALTERNATE_KEYS | ALL_KEYS | TEXT;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Modes {
    pub application_cursor: bool,
    pub application_keypad: bool,
    pub bracketed_paste: bool,
    pub focus_events: bool,
    pub mouse_tracking: MouseTracking,
    pub mouse_encoding: MouseEncoding,
    /// On the alternate screen, the wheel sends arrow keys.
    pub alternate_scroll: bool,
    pub alternate_screen: bool,
    pub kitty_flags: u8,
    pub modify_other_keys: u8,
    pub insert: bool,
    pub origin: bool,
    pub wrap: bool,
    /// Backspace goes back over a wrap.
    pub reverse_wrap: bool,
    pub keeps_screen_on_column_change: bool,
    /// Unless it has asked for a VT100 or VT200, which have no such queries.
    pub answers_mode_queries: bool,
    /// It hears of each switch between light and dark.
    pub reports_theme: bool,
    pub cursor_visible: bool,
    /// The parameter of DECSCUSR.
    pub cursor_shape: u8,
}

impl Default for Modes {
    fn default() -> Self {
        Self {
            application_cursor: false,
            application_keypad: false,
            bracketed_paste: false,
            focus_events: false,
            mouse_tracking: MouseTracking::Off,
            mouse_encoding: MouseEncoding::Bytes,
            alternate_scroll: true,
            alternate_screen: false,
            kitty_flags: 0,
            modify_other_keys: 0,
            insert: false,
            origin: false,
            wrap: true,
            reverse_wrap: false,
            keeps_screen_on_column_change: false,
            answers_mode_queries: true,
            reports_theme: false,
            cursor_visible: true,
            cursor_shape: 0,
        }
    }
}
