//! Every key, as the user has mapped it.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{Canvas, Frame};
use crate::app::App;
use crate::app::help::{COLUMN_WIDTH, HelpLine};

pub fn draw(app: &App, scrolled: usize, canvas: &mut Canvas) {
    let (theme, help) = (&app.theme, app.help());
    let hints: &[_] =
        if help.most_scrolled() > 0 { &[("↓ ↑", "more"), ("esc", "close")] } else { &[("esc", "close")] };
    let size = (help.columns.len() as u16 * COLUMN_WIDTH, help.height());
    let inside = Frame { title: "Keys", style: theme.accent, hints }.draw(app, size, canvas);
    let line = |line: &HelpLine| match line {
        HelpLine::Heading(heading) => Line::styled(heading.clone(), theme.heading),
        HelpLine::Binding { keys, description } => {
            vec![Span::styled(format!("{keys:<12} "), theme.key), (*description).into()].into()
        }
        HelpLine::Blank => Line::default(),
    };
    for (column, x) in help.columns.iter().zip((inside.x..).step_by(COLUMN_WIDTH.into())) {
        let area = Rect { x, width: COLUMN_WIDTH - 1, ..inside }.intersection(inside);
        canvas.lines(column.iter().skip(scrolled.min(help.most_scrolled())).map(line), area);
    }
}
