//! The part of a pane's screen that matters, for a box that is smaller than the pane.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use crate::config::is_input_line;

/// An agent's input box and its footer take no more rows than this.
const INPUT_BOX_ROWS: usize = 6;

/// What one line of the box shows.
#[derive(Debug, PartialEq)]
pub struct Piece {
    pub row: u16,
    pub columns: Range<u16>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    /// Its dialog, with the question even if the choices fill the box.
    Question,
    /// The end of what an agent has said, without its input box.
    Answer,
    End,
}

fn is_filler(row: &str) -> bool {
    row.chars().all(|it| it.is_whitespace() || matches!(it, '─'..='╿' | '-' | '='))
}

/// Blank rows and rules go first, and then the oldest rows. Rows that are too wide are wrapped.
pub fn choose(rows: &[String], wanted: Wanted, width: u16, height: u16) -> Vec<Piece> {
    let height = usize::from(height);
    let mut end = rows.iter().rposition(|row| !row.is_empty()).map_or(0, |last| last + 1);
    let pieces = |kept: &dyn Fn(usize) -> bool, end: usize| -> Vec<_> {
        (0..end).filter(|row| kept(*row)).flat_map(|row| wrap(row as u16, &rows[row], width)).collect()
    };
    let whole = pieces(&|_| true, end);
    if whole.len() <= height {
        return whole;
    }
    let has_text = |row: usize| !is_filler(&rows[row]);
    if wanted == Wanted::Answer
        && let Some(input) = (end.saturating_sub(INPUT_BOX_ROWS)..end).rfind(|row| is_input_line(&rows[*row]))
        && (0..input).any(has_text)
    {
        end = input;
    }
    let spaced = pieces(&|row| has_text(row) || (row > 0 && has_text(row - 1)), end);
    let mut kept = if spaced.len() <= height { spaced } else { pieces(&has_text, end) };
    let hidden = kept.len().saturating_sub(height);
    let is_question = |piece: &Piece| piece.columns.start == 0 && rows[usize::from(piece.row)].ends_with('?');
    let question = kept.iter().rposition(is_question).filter(|_| wanted == Wanted::Question);
    kept.drain(..question.map_or(hidden, |question| question.min(hidden)));
    kept.truncate(height);
    kept
}

fn wrap(row: u16, text: &str, width: u16) -> Vec<Piece> {
    if is_filler(text) || text.width() <= width.into() || width == 0 {
        return vec![Piece { row, columns: 0..width }];
    }
    let mut pieces = Vec::new();
    let mut start = 0;
    let options = textwrap::Options::new(width.into()).word_splitter(textwrap::WordSplitter::NoHyphenation);
    for line in textwrap::wrap(text, options).iter().filter(|line| !is_filler(line)) {
        start += text[start..].find(&**line).unwrap_or(0);
        let first = text[..start].width() as u16;
        pieces.push(Piece { row, columns: first..first + line.width() as u16 });
        start += line.len();
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(screen: &str, wanted: Wanted, width: u16, height: u16) -> Vec<String> {
        let rows: Vec<_> = screen.lines().map(String::from).collect();
        let text = |Piece { row, columns }| {
            rows[usize::from(row)].chars().take(columns.end.into()).skip(columns.start.into()).collect()
        };
        choose(&rows, wanted, width, height).into_iter().map(text).collect()
    }

    #[test]
    fn an_answer_is_shown_instead_of_the_blank_rows_and_the_input_box_below_it() {
        let screen = "old\nAll twelve tests pass now.\n\n\n\n\n────\n> \n────\n? for help";
        assert_eq!(shown(screen, Wanted::Answer, 17, 2), ["All twelve tests", "pass now."]);
        assert_eq!(shown(screen, Wanted::End, 30, 2), ["> ", "? for help"]);
    }

    #[test]
    fn a_question_stays_in_view_however_many_choices_follow() {
        let screen = "old\nRun it?\n> 1. Yes\n2. Always\n3. No\nEsc to cancel";
        assert_eq!(shown(screen, Wanted::Question, 30, 3), ["Run it?", "> 1. Yes", "2. Always"]);
        assert_eq!(shown(screen, Wanted::Question, 30, 6).len(), 6);
    }
}
