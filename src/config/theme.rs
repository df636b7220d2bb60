//! The styles that the interface is drawn in, each named for its meaning.

use ratatui::style::{Color, Modifier, Style};

use super::{ConfigError, Table};
use crate::model::did_you_mean;

const MONO: &str = "mono";
const THEMES: [(&str, &str); 2] = [
    ("default", include_str!("../../assets/themes/default.toml")),
    (MONO, include_str!("../../assets/themes/mono.toml")),
];
const ATTRIBUTES: [(&str, Modifier); 5] = [
    ("bold", Modifier::BOLD),
    ("dim", Modifier::DIM),
    ("italic", Modifier::ITALIC),
    ("underlined", Modifier::UNDERLINED),
    ("reversed", Modifier::REVERSED),
];
const COLORS: [&str; 8] = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

#[derive(Clone, Debug, PartialEq)]
pub struct Theme {
    pub accent: Style,
    pub muted: Style,
    pub border: Style,
    pub heading: Style,
    pub key: Style,
    pub selected: Style,
    pub marked: Style,
    pub active_tab: Style,
    pub good: Style,
    pub warning: Style,
    pub danger: Style,
    pub alarm: Style,
    pub search_match: Style,
}

impl Theme {
    pub(super) fn read(mut user: Table, no_color: bool) -> Result<Self, ConfigError> {
        let base = user.text("base")?.map_or(THEMES[0].0.to_owned(), |name| name.to_lowercase());
        let theme = Self::layer(&base, &mut user)?;
        user.finish()?;
        if no_color { Self::layer(MONO, &mut Table::default()) } else { Ok(theme) }
    }

    fn layer(base: &str, user: &mut Table) -> Result<Self, ConfigError> {
        let Some((_, source)) = THEMES.iter().find(|theme| theme.0 == base) else {
            let advice = did_you_mean(base, THEMES.map(|it| it.0));
            return Err(user.error("base", format!("unknown theme; {advice}")));
        };
        let mut defaults = Table::parse(base, source)?.table("theme")?;
        let mut style = |name: &str| {
            let text = user.text(name)?.map_or_else(|| defaults.required_text(name), Ok)?;
            parse_style(&text).map_err(|problem| user.error(name, problem))
        };
        Ok(Self {
            accent: style("accent")?,
            muted: style("muted")?,
            border: style("border")?,
            heading: style("heading")?,
            key: style("key")?,
            selected: style("selected")?,
            marked: style("marked")?,
            active_tab: style("active-tab")?,
            good: style("good")?,
            warning: style("warning")?,
            danger: style("danger")?,
            alarm: style("alarm")?,
            search_match: style("match")?,
        })
    }
}

fn parse_style(text: &str) -> Result<Style, String> {
    let color = |word: &str| {
        let known = ATTRIBUTES.map(|it| it.0).into_iter().chain(COLORS);
        word.parse::<Color>()
            .map_err(|_| format!("unknown colour or attribute `{word}`; {}", did_you_mean(word, known)))
    };
    let text = text.to_lowercase();
    let mut words = text.split_whitespace();
    let mut style = Style::new();
    while let Some(word) = words.next() {
        style = match ATTRIBUTES.iter().find(|attribute| attribute.0 == word) {
            Some(attribute) => style.add_modifier(attribute.1),
            None if word == "on" => style.bg(color(words.next().ok_or("`on` needs a colour after it")?)?),
            None => style.fg(color(word)?),
        };
    }
    Ok(style)
}
