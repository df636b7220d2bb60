//! Every key, as the user has mapped it.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{Canvas, Frame};
use crate::app::App;
use crate::app::dialogs::help::{COLUMN_WIDTH, Help, HelpLine};

pub fn draw(app: &App, help: &Help, canvas: &mut Canvas) {
    let theme = &app.theme;
    let columns = help.columns(&app.shared);
    let max_scroll = help.max_scroll(&app.shared);
    let more = (max_scroll > 0).then(|| ("↓ ↑".into(), "more"));
    let hints = more.into_iter().chain([("esc".into(), "close")]).collect();
    let size = (columns.len() as u16 * COLUMN_WIDTH, help.height(&app.shared));
    let inside = Frame::new(app, "Keys", hints).draw(size, canvas);
    let line = |line: &HelpLine| match line {
        HelpLine::Heading(heading) => Line::styled(heading.clone(), theme.heading),
        HelpLine::Binding { keys, description } => {
            vec![Span::styled(format!("{keys:<12} "), theme.key), (*description).into()].into()
        }
        HelpLine::Blank => Line::default(),
    };
    for (column, x) in columns.iter().zip((inside.x..).step_by(COLUMN_WIDTH.into())) {
        let area = Rect { x, width: COLUMN_WIDTH - 1, ..inside }.intersection(inside);
        canvas.lines(column.iter().skip(help.scrolled.min(max_scroll)).map(line), area);
    }
}
