//! What is known of a column of a table: its titles, and a sample of its cells.

use std::cmp::Reverse;

use ipnet::IpNet;
use subnetctl_core::cidr;

use super::cells;
use super::known::KnownResources;
use super::rows::SheetRow;
use super::tables::SheetTable;
use super::titles::SheetField::{Cidr, Ipv6Cidr, Mask, NetworkCidr};
use super::titles::{self, SheetField, bare};

const SAMPLED_ROWS: usize = 200;
const TRIED_MASKS: usize = 8;

pub struct TableColumn<'a> {
    pub at: usize,
    /// The name in `--column`: the title, or `#3` if that is missing or another's too.
    pub label: String,
    /// The column's titles in a stacked header, the fullest first.
    pub titles: Vec<String>,
    /// The first of those that is known.
    pub title: String,
    /// Rows in which the column says something, from all over the table.
    pub sample: Vec<&'a SheetRow>,
    /// The column says something in at least half of the rows.
    pub is_dense: bool,
}

impl<'a> TableColumn<'a> {
    pub fn all_of(table: &SheetTable<'a>) -> Vec<Self> {
        let rows = table.header.iter().chain(&table.body);
        let width = rows.map(|row| row.cells.len()).max().unwrap_or_default();
        let mut columns = Vec::from_iter((0..width).map(|at| Self::new(table, at)));
        columns.retain(|column| !column.label.is_empty() || !column.sample.is_empty());
        let labels = Vec::from_iter(columns.iter().map(|column| column.label.to_lowercase()));
        for (column, label) in columns.iter_mut().zip(&labels) {
            if label.is_empty() || labels.iter().filter(|it| *it == label).count() > 1 {
                column.label = format!("#{}", column.at + 1);
            }
        }
        columns
    }

    fn new(table: &SheetTable<'a>, at: usize) -> Self {
        let own = table.header.iter().rev().map(|row| row.cell(at)).filter(|it| !it.is_empty());
        let mut titles = Vec::from_iter(own.map(str::to_owned));
        // A title that spans columns is in the first of them.
        if let [.., above, lowest] = table.header[..]
            && !lowest.cell(at).is_empty()
            && let Some((_, group)) = above.filled().take_while(|(it, _)| *it <= at).last()
        {
            titles.insert(0, format!("{group} {}", lowest.cell(at)));
        }
        let mut filled = table.body.clone();
        filled.retain(|row| !cells::says_nothing(row.cell(at)));
        Self {
            at,
            label: titles.first().cloned().unwrap_or_default(),
            title: titles.iter().find(|it| titles::is_known(it)).cloned().unwrap_or_default(),
            titles,
            sample: filled.iter().copied().step_by(filled.len() / SAMPLED_ROWS + 1).collect(),
            is_dense: filled.len() * 2 >= table.body.len(),
        }
    }

    pub fn fit(&self, field: SheetField) -> usize {
        field.fit(&self.title)
    }

    pub fn count(&self, test: impl Fn(&str) -> bool) -> usize {
        self.sample.iter().filter(|row| test(row.cell(self.at))).count()
    }

    pub fn mostly(&self, test: impl Fn(&str) -> bool) -> bool {
        self.count(test) * 2 > self.sample.len()
    }

    pub fn is_called(&self, title: &str) -> bool {
        title == format!("#{}", self.at + 1)
            || self.titles.iter().any(|own| own.eq_ignore_ascii_case(title))
    }
}

/// A column's sample, read as ranges.
pub struct RangeColumn {
    pub at: usize,
    /// The column that completes its bare addresses.
    pub mask: Option<usize>,
    ranges: Vec<IpNet>,
    /// How many of its ranges the clouds have.
    pub known: usize,
    pub has_ipv4: bool,
    /// It is a column of ranges, and not one that has a few.
    pub is_meant: bool,
    pub is_titled: bool,
    pub is_tier: bool,
    /// The clouds say so, or else its title does.
    pub is_of_networks: bool,
}

impl RangeColumn {
    pub fn new(column: &TableColumn<'_>, mask: Option<usize>, cloud: &dyn KnownResources) -> Self {
        let ranges = Vec::from_iter(column.sample.iter().filter_map(|row| {
            let mask = mask.map(|at| row.cell(at)).filter(|cell| !cell.is_empty());
            cells::ranges(row.cell(column.at), mask).ok()?.first().copied()
        }));
        let networks = ranges.iter().filter(|it| cloud.has_network_on(**it)).count();
        let subnets = ranges.iter().filter(|it| cloud.has_subnet_on(**it)).count();
        let (valid, known) = (ranges.len(), networks.max(subnets));
        let is_tier = titles::names_a_tier(&column.label);
        let is_titled = [Cidr, NetworkCidr, Ipv6Cidr].into_iter().any(|it| column.fit(it) > 0);
        let is_full = valid * 2 >= column.sample.len() && (column.is_dense || is_tier || known > 0);
        // Such as "Largest free block" and "Next available".
        let is_of_free = ["free", "available"].iter().any(|it| bare(&column.label).contains(it));
        Self {
            at: column.at,
            mask,
            known,
            has_ipv4: ranges.iter().any(cidr::is_ipv4),
            is_meant: valid > 0 && (is_titled || is_full) && (known > 0 || !is_of_free),
            is_titled: is_titled || is_tier,
            is_tier,
            is_of_networks: (networks, column.fit(NetworkCidr)) > (subnets, 0),
            ranges,
        }
    }

    /// Nothing speaks for this column, and it lies around another, as one of supernets does.
    pub fn only_surrounds(&self, other: &Self) -> bool {
        let surrounds = |it: &IpNet| self.ranges.iter().any(|own| own != it && own.contains(it));
        !self.is_titled && self.known == 0 && other.ranges.iter().any(surrounds)
    }

    pub fn with_best_mask<'a, 'b: 'a>(
        column: &TableColumn<'_>,
        others: impl Iterator<Item = &'a TableColumn<'b>>,
        cloud: &dyn KnownResources,
    ) -> Self {
        let alone = Self::new(column, None, cloud);
        if alone.ranges.len() == column.sample.len() {
            return alone;
        }
        let is_end = |cell: &str| {
            cell.starts_with(|c: char| c.is_ascii_digit() || c == '/')
                || cells::starts_with_address(cell)
        };
        let mut masks =
            Vec::from_iter(others.filter(|it| it.at != column.at && it.count(is_end) > 0));
        masks.sort_by_cached_key(|it| Reverse((it.fit(Mask), it.mostly(cells::is_mask))));
        let paired = masks.into_iter().take(TRIED_MASKS).filter_map(|mask| {
            let it = Self::new(column, Some(mask.at), cloud);
            // Any small number makes a length, so it takes more than that.
            let is_likely = mask.fit(Mask) > 0
                || mask.mostly(cells::is_mask)
                || it.known * 2 > column.sample.len();
            (is_likely && it.ranges.len() > alone.ranges.len()).then_some(it)
        });
        paired.min_by_key(|it| Reverse((it.known, it.ranges.len()))).unwrap_or(alone)
    }
}
