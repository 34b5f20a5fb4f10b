//! What an ods file would cost to open. A few bytes of one can repeat a cell a billion times, and
//! calamine builds every tab as a full grid before it gives out the first cell.

use std::error::Error;
use std::io::BufRead;
use std::num::Saturating;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

type Count = Saturating<u64>;

/// calamine keeps a value and a formula for each cell of the grid, even an empty one.
const CELL_BYTES: Count = Saturating(64);

/// `content` is the archive's `content.xml`.
pub fn check_expanded_size(content: impl BufRead, max_mib: u64) -> Result<(), String> {
    match fits(content, Saturating(max_mib << 20)) {
        Ok(true) => Ok(()),
        Ok(false) => Err(format!(
            "its cells would take more than the limit of {max_mib} MiB for a file of its size"
        )),
        Err(error) => Err(format!("it is encrypted or damaged ({error})")),
    }
}

/// An upper bound on the memory that the cells so far take.
#[derive(Default)]
struct MemoryEstimate {
    /// All but the grid of the current tab.
    bytes: Count,
    /// The current tab's grid reaches to its last filled row and column.
    height: Count,
    width: Count,
    /// How far the tab and the row have been read.
    rows: Count,
    columns: Count,
    row_repeats: Count,
    /// The run of empty cells that the row ends in so far, which costs nothing if it stays last.
    trailing: Count,
}

#[derive(Default)]
struct OdsCell {
    repeats: Count,
    is_filled: bool,
    /// Where the cell starts in the XML, whose length bounds that of its text.
    start: u64,
    spaces: Count,
}

impl MemoryEstimate {
    fn total(&self) -> Count {
        self.bytes + self.height * self.width * CELL_BYTES
    }

    fn start_row(&mut self, repeats: Count) {
        self.rows += repeats;
        (self.row_repeats, self.columns, self.trailing) = (repeats, Saturating(0), Saturating(0));
    }

    fn add(&mut self, cell: &OdsCell, end: u64) {
        self.columns += cell.repeats;
        self.bytes += std::mem::take(&mut self.trailing) * CELL_BYTES;
        if cell.is_filled {
            (self.height, self.width) = (self.rows, self.width.max(self.columns));
            let text = Saturating(end - cell.start) + cell.spaces;
            self.bytes += text * cell.repeats * self.row_repeats;
        } else {
            self.trailing = cell.repeats;
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum OdsElement {
    Tab,
    Row,
    Cell,
}

impl OdsElement {
    fn named(element: &str) -> Option<Self> {
        match element {
            "table:table" => Some(Self::Tab),
            "table:table-row" => Some(Self::Row),
            "table:table-cell" | "table:covered-table-cell" => Some(Self::Cell),
            _ => None,
        }
    }

    fn parent(self) -> Option<Self> {
        match self {
            Self::Tab => None,
            Self::Row => Some(Self::Tab),
            Self::Cell => Some(Self::Row),
        }
    }
}

fn fits(content: impl BufRead, limit: Count) -> Result<bool, Box<dyn Error>> {
    let mut reader = Reader::from_reader(content);
    reader.config_mut().expand_empty_elements = true;
    let (mut estimate, mut cell) = (MemoryEstimate::default(), OdsCell::default());
    let (mut inside, mut buffer) = (None, Vec::new());
    while estimate.total() <= limit {
        buffer.clear();
        let start = reader.buffer_position();
        match reader.read_event_into(&mut buffer)? {
            Event::Start(element) if element.name().0 == "text:s" => {
                cell.spaces += count(&element, "text:c")?;
            }
            Event::Start(element) => {
                let Some(part) = OdsElement::named(element.name().0) else { continue };
                // Otherwise calamine could see other rows and cells than are counted here.
                if inside != part.parent() {
                    return Err("a table, row or cell is out of place".into());
                }
                inside = Some(part);
                match part {
                    OdsElement::Tab => {
                        estimate =
                            MemoryEstimate { bytes: estimate.total(), ..MemoryEstimate::default() }
                    }
                    OdsElement::Row => {
                        estimate.start_row(count(&element, "table:number-rows-repeated")?)
                    }
                    OdsElement::Cell => {
                        let repeats = count(&element, "table:number-columns-repeated")?;
                        let is_filled = is_filled(&element)?;
                        cell = OdsCell { repeats, is_filled, start, spaces: Saturating(0) };
                    }
                }
            }
            Event::End(element) => {
                let Some(part) = OdsElement::named(element.name().0) else { continue };
                inside = part.parent();
                if part == OdsElement::Cell {
                    estimate.add(&cell, reader.buffer_position());
                }
            }
            Event::Eof => return Ok(true),
            _ => {}
        }
    }
    Ok(false)
}

/// What is repeated no times is still read once.
fn count(element: &BytesStart<'_>, attribute: &str) -> Result<Count, Box<dyn Error>> {
    let Some(given) = element.try_get_attribute(attribute)? else { return Ok(Saturating(1)) };
    Ok(Saturating(given.value.parse::<u64>()?.max(1)))
}

fn is_filled(cell: &BytesStart<'_>) -> Result<bool, Box<dyn Error>> {
    let attributes = cell.attributes().collect::<Result<Vec<_>, _>>()?;
    Ok(attributes.iter().any(|it| it.key.0.contains("value") || it.key.0 == "table:formula"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(repeats: u64, text: &str) -> String {
        format!(
            "<table:table-cell table:number-columns-repeated='{repeats}' \
             office:value-type='string'><text:p>{text}</text:p></table:table-cell>"
        )
    }

    fn blank(repeats: u64) -> String {
        format!("<table:table-cell table:number-columns-repeated='{repeats}'/>")
    }

    fn row(repeats: u64, cells: &str) -> String {
        format!("<table:table-row table:number-rows-repeated='{repeats}'>{cells}</table:table-row>")
    }

    fn tab(rows: &str) -> String {
        format!("<table:table table:name='a'>{rows}</table:table>")
    }

    fn check(content: &str) -> Result<(), String> {
        check_expanded_size(content.as_bytes(), 16)
    }

    #[test]
    fn the_padding_that_spreadsheet_programs_write_costs_nothing() {
        let filled = row(1, &(text(1, "10.0.0.0/24") + &blank(16_383))).repeat(1000);
        assert_eq!(check(&tab(&(filled + &row(1_047_576, &blank(16_384))))), Ok(()));
    }

    #[test]
    fn whatever_expands_past_the_limit_is_refused() {
        let (one, far_right) = (text(1, "a"), blank(16_000) + &text(1, "a"));
        for (case, content) in [
            ("repeats", tab(&row(1000, &text(1000, "a")))),
            ("overflow", tab(&row(u64::MAX, &text(u64::MAX, "a")))),
            ("far corner", tab(&(row(1, &one) + &row(1000, &blank(1)) + &row(1, &far_right)))),
            ("long text", tab(&row(1000, &text(1, &"a".repeat(20_000))))),
            ("spaces", tab(&row(1000, &text(1, "<text:s text:c='20000'/>")))),
            ("blanks", tab(&row(1, &(blank(16_000) + &blank(1))).repeat(20))),
            ("no repeats", tab(&row(0, &text(16_000, "a")).repeat(20))),
            ("many tabs", tab(&(row(100_000, &blank(1)) + &row(1, &one))).repeat(3)),
        ] {
            let error = check(&content).expect_err(case);
            assert!(error.contains("limit of 16 MiB"), "{case}: {error}");
        }
    }

    #[test]
    fn a_table_in_a_cell_is_refused() {
        let error = check(&tab(&row(1, &text(1, &tab(""))))).unwrap_err();
        assert!(error.contains("out of place"), "{error}");
    }
}
