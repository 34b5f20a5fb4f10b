//! What is known of each column of a table: its title, and what a sample of its cells holds.

use std::cmp::Reverse;
use std::collections::HashMap;

use ipnet::IpNet;
use subnetctl_core::cidr;

use super::cells;
use super::known::KnownResources;
use super::rows::SheetRow;
use super::tables::SheetTable;
use super::titles::{SheetField, TitleMeaning, bare};

const SAMPLED_ROWS: usize = 200;
/// How many columns of bare addresses are tried with every other column as their mask.
const PAIRED_COLUMNS: usize = 8;

pub struct TableColumn<'a> {
    pub at: usize,
    /// The name in `--column`: the title, or `#3` if that is missing or another's too.
    pub label: String,
    /// The column's titles in a stacked header, the fullest first.
    pub titles: Vec<String>,
    pub meaning: TitleMeaning,
    /// Rows in which the column says something, from all over the table.
    pub sample: Vec<&'a SheetRow>,
    /// The column says something in at least half of the rows.
    pub is_dense: bool,
}

impl<'a> TableColumn<'a> {
    pub fn all_of(table: &SheetTable<'a>) -> Vec<Self> {
        let rows = table.header.iter().chain(&table.body);
        let width = rows.map(|row| row.cells.len()).max().unwrap_or_default();
        let mut columns: Vec<Self> = (0..width).map(|at| Self::new(table, at)).collect();
        let mut uses: HashMap<String, usize> = HashMap::new();
        for column in &columns {
            *uses.entry(column.label.to_lowercase()).or_default() += 1;
        }
        columns.retain(|column| !column.label.is_empty() || !column.sample.is_empty());
        for column in &mut columns {
            if column.label.is_empty() || uses[&column.label.to_lowercase()] > 1 {
                column.label = format!("#{}", column.at + 1);
            }
        }
        columns
    }

    fn new(table: &SheetTable<'a>, at: usize) -> Self {
        let own = table.header.iter().rev().map(|row| row.cell(at)).filter(|it| !it.is_empty());
        let mut titles: Vec<String> = own.map(str::to_owned).collect();
        // A title that spans columns is in the first of them.
        if let [.., above, lowest] = table.header[..]
            && !lowest.cell(at).is_empty()
            && let Some((_, group)) = above.filled().take_while(|(it, _)| *it <= at).last()
        {
            titles.insert(0, format!("{group} {}", lowest.cell(at)));
        }
        let meaning =
            titles.iter().map(|title| TitleMeaning::of(title)).find(TitleMeaning::is_known);
        let filled: Vec<&'a SheetRow> =
            table.body.iter().copied().filter(|row| !cells::says_nothing(row.cell(at))).collect();
        Self {
            at,
            label: titles.first().cloned().unwrap_or_default(),
            titles,
            meaning: meaning.unwrap_or_default(),
            sample: filled.iter().copied().step_by(filled.len() / SAMPLED_ROWS + 1).collect(),
            is_dense: filled.len() * 2 >= table.body.len(),
        }
    }

    pub fn is_called(&self, title: &str) -> bool {
        title == format!("#{}", self.at + 1)
            || self.titles.iter().any(|own| own.eq_ignore_ascii_case(title))
    }

    pub fn is_nearly_called(&self, title: &str) -> bool {
        self.titles.iter().any(|own| bare(own) == bare(title))
    }

    pub fn count(&self, test: impl Fn(&str) -> bool) -> usize {
        self.sample.iter().filter(|row| test(row.cell(self.at))).count()
    }

    pub fn mostly(&self, test: impl Fn(&str) -> bool) -> bool {
        self.count(test) * 2 > self.sample.len()
    }

    /// Higher is better, and 0 is a title that does not suggest the field.
    pub fn title_score(&self, field: SheetField) -> usize {
        self.meaning.rank(field).map_or(0, |rank| usize::MAX - rank)
    }
}

/// A column read as ranges, with a count of the sampled cells that are each thing.
#[derive(Clone, Copy)]
pub struct RangeColumn<'a> {
    pub column: &'a TableColumn<'a>,
    pub mask: Option<usize>,
    pub valid: usize,
    pub ipv4: usize,
    pub subnets: usize,
    pub networks: usize,
}

impl<'a> RangeColumn<'a> {
    /// Each column that could hold ranges, with the column that best completes its addresses.
    pub fn all_of(
        columns: &'a [TableColumn<'a>],
        chosen_mask: Option<usize>,
        known: &dyn KnownResources,
    ) -> Vec<Self> {
        let (mut all, mut paired) = (Vec::new(), 0);
        let mut masks: Vec<&TableColumn<'a>> = columns.iter().collect();
        masks.sort_by_key(|mask| Reverse(mask.title_score(SheetField::Mask)));
        for column in columns {
            let mut best = Self::new(column, chosen_mask, known);
            let is_bare = |cell: &str| {
                cells::starts_with_address(cell) && !cell.contains('/') && !cells::is_mask(cell)
            };
            if chosen_mask.is_none() && paired < PAIRED_COLUMNS && column.count(is_bare) > 0 {
                paired += 1;
                for mask in masks.iter().filter(|mask| mask.at != column.at) {
                    let tried = Self::new(column, Some(mask.at), known);
                    // Any small number makes a length, so it takes more than that.
                    let is_likely = mask.title_score(SheetField::Mask) > 0
                        || mask.mostly(cells::is_mask)
                        || tried.known() * 2 > column.sample.len();
                    if is_likely && (tried.known(), tried.valid) > (best.known(), best.valid) {
                        best = tried;
                    }
                }
            }
            all.push(best);
        }
        all
    }

    fn new(column: &'a TableColumn<'a>, mask: Option<usize>, known: &dyn KnownResources) -> Self {
        let mut ranges = Self { column, mask, valid: 0, ipv4: 0, subnets: 0, networks: 0 };
        for row in &column.sample {
            let Some(range) = ranges.first_in(row) else { continue };
            ranges.valid += 1;
            ranges.ipv4 += usize::from(cidr::is_ipv4(&range));
            ranges.networks += usize::from(known.has_network_on(range));
            ranges.subnets += usize::from(known.has_subnet_on(range));
        }
        ranges
    }

    pub fn first_in(&self, row: &SheetRow) -> Option<IpNet> {
        let mask = self.mask.map(|at| row.cell(at)).filter(|cell| !cell.is_empty());
        cells::ranges(row.cell(self.column.at), mask).ok()?.first().copied()
    }

    /// How many of the sampled ranges the clouds have.
    pub fn known(&self) -> usize {
        self.subnets.max(self.networks)
    }

    /// The ranges of this column and of another, in the sampled rows that have both.
    fn beside(&self, other: &Self) -> Vec<(IpNet, IpNet)> {
        let rows = self.column.sample.iter();
        rows.filter_map(|row| self.first_in(row).zip(other.first_in(row))).collect()
    }

    pub fn repeats(&self, other: &Self) -> bool {
        let pairs = self.beside(other);
        pairs.len() == self.valid && pairs.iter().all(|(own, other)| own == other)
    }

    pub fn lies_in(&self, other: &Self) -> bool {
        let pairs = self.beside(other);
        let inside = pairs.iter().filter(|(own, other)| other.contains(own)).count();
        inside * 2 > pairs.len() && pairs.iter().any(|(own, other)| own != other)
    }
}
