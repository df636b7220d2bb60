//! Splits in any nesting. The tiles of a layout cover its area exactly.

use ratatui::layout::Rect;
use serde::{Deserialize, Serialize};

/// Shares are parts of this, so that a layout keeps its shape at any size.
const WHOLE: u32 = 10_000;
/// A divider leaves each side a title or border, and two cells.
const MIN_SIDE: u16 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Axis {
    SideBySide,
    Stacked,
}

impl Axis {
    /// Where an area starts along this axis, and its length.
    pub fn span(self, area: Rect) -> (u16, u16) {
        if self == Self::SideBySide { (area.x, area.width) } else { (area.y, area.height) }
    }

    fn divide(self, area: Rect, share: u32) -> [Rect; 2] {
        let length = self.span(area).1;
        let first = ((u32::from(length) * share.min(WHOLE) + WHOLE / 2) / WHOLE) as u16;
        match self {
            Self::SideBySide => {
                [Rect { width: first, ..area }, Rect { x: area.x + first, width: length - first, ..area }]
            }
            Self::Stacked => {
                [Rect { height: first, ..area }, Rect { y: area.y + first, height: length - first, ..area }]
            }
        }
    }

    pub fn has_room_to_split(self, area: Rect) -> bool {
        self.span(area).1 >= 2 * MIN_SIDE
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout<P> {
    Pane(P),
    Split { axis: Axis, first_share: u32, sides: Box<[Layout<P>; 2]> },
}

impl<P> Layout<P> {
    fn split_of(axis: Axis, first_share: u32, first: Self, second: Self) -> Self {
        Self::Split { axis, first_share, sides: Box::new([first, second]) }
    }

    /// Equal tiles, in rows of equal length but for the last.
    pub fn grid(panes: Vec<P>) -> Option<Self> {
        let columns = (panes.len().checked_sub(1)?).isqrt() + 1;
        let mut panes = panes.into_iter().map(Self::Pane);
        let rows =
            std::iter::from_fn(|| Self::evenly(Axis::SideBySide, panes.by_ref().take(columns).collect()));
        Self::evenly(Axis::Stacked, rows.collect())
    }

    fn evenly(axis: Axis, parts: Vec<Self>) -> Option<Self> {
        let mut from_last = parts.into_iter().rev();
        let mut layout = from_last.next()?;
        for (part, count) in from_last.zip(2..) {
            layout = Self::split_of(axis, WHOLE / count, part, layout);
        }
        Some(layout)
    }

    /// The same shape around other panes. Those that map to nothing give their room to their neighbours.
    pub fn filter_map<Q>(&self, map: &mut impl FnMut(&P) -> Option<Layout<Q>>) -> Option<Layout<Q>> {
        match self {
            Self::Pane(pane) => map(pane),
            Self::Split { axis, first_share, sides } => {
                match (sides[0].filter_map(map), sides[1].filter_map(map)) {
                    (Some(first), Some(second)) => Some(Layout::split_of(*axis, *first_share, first, second)),
                    (first, second) => first.or(second),
                }
            }
        }
    }
}

impl<P: Copy + PartialEq> Layout<P> {
    pub fn panes(&self) -> Vec<P> {
        self.tiles(Rect::ZERO).into_iter().map(|(pane, _)| pane).collect()
    }

    pub fn tiles(&self, area: Rect) -> Vec<(P, Rect)> {
        match self {
            Self::Pane(pane) => vec![(*pane, area)],
            Self::Split { axis, first_share, sides } => {
                let areas = axis.divide(area, *first_share);
                sides.iter().zip(areas).flat_map(|(side, area)| side.tiles(area)).collect()
            }
        }
    }

    pub fn with_split(&self, target: P, axis: Axis, new: P) -> Option<Self> {
        let halves = || Self::split_of(axis, WHOLE / 2, Self::Pane(target), Self::Pane(new));
        self.filter_map(&mut |&pane| Some(if pane == target { halves() } else { Self::Pane(pane) }))
    }

    /// The pane itself if `changed` has it too, or else the nearest before it that is left.
    pub fn nearest_in(&self, changed: &Self, pane: P) -> P {
        let left = changed.panes();
        let mut backwards = self.panes().into_iter().rev().skip_while(|other| *other != pane);
        backwards.find(|other| left.contains(other)).unwrap_or(left[0])
    }

    pub fn without(&self, target: P) -> Option<Self> {
        self.filter_map(&mut |&pane| (pane != target).then_some(Self::Pane(pane)))
    }

    /// Moves the innermost divider on `axis` that has `pane` on the given side (0 or 1), or on either.
    /// `to` maps the cell at which the second side starts. Returns whether there was such a divider.
    pub fn move_divider(
        &mut self,
        area: Rect,
        pane: P,
        axis: Axis,
        side: Option<usize>,
        to: &impl Fn(u16) -> u16,
    ) -> bool {
        let Self::Split { axis: own_axis, first_share, sides } = self else { return false };
        let Some(own_side) = sides.iter().position(|side| side.panes().contains(&pane)) else { return false };
        let areas = own_axis.divide(area, *first_share);
        if sides[own_side].move_divider(areas[own_side], pane, axis, side, to) {
            return true;
        }
        let is_this = *own_axis == axis && side.is_none_or(|side| side == own_side);
        if is_this && axis.has_room_to_split(area) {
            let (start, length) = axis.span(area);
            let first = to(axis.span(areas[1]).0).saturating_sub(start).clamp(MIN_SIDE, length - MIN_SIDE);
            *first_share = u32::from(first) * WHOLE / u32::from(length);
        }
        is_this
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::terminal::emulator::tests::seeded;

    #[test]
    fn a_grid_has_equal_tiles() {
        let tiles = Layout::grid(vec![1, 2, 3, 4, 5]).unwrap().tiles(Rect::new(0, 0, 90, 20));
        let sizes: Vec<_> = tiles.iter().map(|(_, area)| (area.width, area.height)).collect();
        assert_eq!(sizes, [(30, 10), (30, 10), (30, 10), (45, 10), (45, 10)]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn tiles_cover_their_area_exactly(
            steps in prop::collection::vec((0..4u8, any::<prop::sample::Index>(), any::<bool>(), 0..120u16), 0..25),
            (width, height) in (0..100u16, 0..40u16),
        ) {
            let area = Rect::new(3, 1, width, height);
            let mut layout = Layout::Pane(0);
            for (number, (step, pane, stacked, to)) in steps.into_iter().enumerate() {
                let pane = *pane.get(&layout.panes());
                let axis = if stacked { Axis::Stacked } else { Axis::SideBySide };
                match step {
                    0 | 1 => layout = layout.with_split(pane, axis, number + 1).unwrap(),
                    2 => layout = layout.without(pane).unwrap_or(layout),
                    _ => _ = layout.move_divider(area, pane, axis, None, &|_| to),
                }
            }
            let mut cells: Vec<_> = layout.tiles(area).into_iter().flat_map(|(_, tile)| tile.positions()).collect();
            cells.sort_by_key(|cell| (cell.y, cell.x));
            prop_assert_eq!(cells, area.positions().collect::<Vec<_>>());
        }
    }
}
