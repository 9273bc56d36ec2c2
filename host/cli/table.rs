//! Tables whose last columns are prose, which a screen has no room for on one line.

use textwrap::core::display_width;

use super::terminal::{self, columns, wrap};

const MIN_PROSE_WIDTH: usize = 40;

/// For a pipe, a line for each row. On a screen, the columns after the first `FACTS` are wrapped:
/// beside those if there is room, and else below them. Every cell is printable already.
pub(super) fn table<const FACTS: usize, const N: usize>(
    header: [&str; N],
    rows: Vec<[String; N]>,
) -> String {
    let header = header.map(String::from);
    let Some(width) = terminal::width() else { return columns(header, rows) };
    let facts_of = |row: &[String; N]| std::array::from_fn(|column| row[column].clone());
    let facts = columns::<FACTS>(facts_of(&header), rows.iter().map(facts_of).collect());
    let margin = facts.lines().map(display_width).max().unwrap_or_default() + 2;
    let has_room = margin + MIN_PROSE_WIDTH <= width;
    let indent = " ".repeat(if has_room { margin } else { 4 });

    let heading = if has_room { &header[FACTS..=FACTS] } else { &[] };
    let prose = [heading].into_iter().chain(rows.iter().map(|row| &row[FACTS..]));
    let mut table = String::new();
    for (facts, cells) in facts.lines().zip(prose) {
        let mut cells = cells.iter().filter(|cell| !cell.is_empty());
        if has_room && let Some(first) = cells.next() {
            let start = format!("{facts}{}", &indent[display_width(facts)..]);
            table += &wrap(first, width, &start, &indent);
        } else {
            table += &wrap(facts, width, "", "  ");
        }
        for cell in cells {
            table += &wrap(cell, width, &indent, &indent);
        }
    }
    table
}
