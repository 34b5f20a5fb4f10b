//! Which column means what, judged by its cells, their agreement with the clouds, and its title.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use subnetctl_core::Invalid;

use super::cells;
use super::evidence::{RangeColumn, TableColumn};
use super::known::{KnownResources, NothingKnown, RowKey};
use super::rows::SheetRow;
use super::tables::SheetTable;
use super::titles::SheetField::{
    Account, Cidr, Id, Ipv6Cidr, Mask, Name, Network, NetworkCidr, Owner, Region, Status,
};
use super::titles::{ColumnChoice, SheetField, bare};

/// How many columns of ranges are weighed against each other.
const WEIGHED_COLUMNS: usize = 16;

#[derive(Default)]
pub struct TableLayout {
    columns: BTreeMap<SheetField, usize>,
    pub labels: BTreeMap<SheetField, String>,
    pub ignored: Vec<String>,
    /// Which of the choices name a column of this table.
    pub used_choices: Vec<usize>,
    /// The table's ranges are mostly networks'.
    pub is_register: bool,
    /// Whatever is in the column of ranges is a subnet's.
    pub has_subnet_ranges: bool,
    /// Whatever is in the column of names is a subnet's.
    pub has_subnet_names: bool,
}

impl TableLayout {
    /// `Ok(None)` if the table has no column by which to find a resource.
    pub fn of(
        table: &SheetTable<'_>,
        choices: &[ColumnChoice],
        known: &dyn KnownResources,
    ) -> Result<Option<Self>, Invalid> {
        let columns = TableColumn::all_of(table);
        let mut chooser = ColumnChooser::new(table, &columns, choices, known);
        chooser.choose_id()?;
        chooser.choose_ranges()?;
        chooser.choose_network_ids();
        let keys = [Id, Cidr, NetworkCidr];
        if !keys.into_iter().any(|field| chooser.layout.has(field)) {
            return Ok(None);
        }
        for field in [Name, Network, Account, Region, Owner] {
            chooser.choose_by_agreement(field)?;
        }
        chooser.choose_status();
        Ok(Some(chooser.finish()))
    }

    /// For ranges outside the clouds: only the columns of ranges and names, so that no other can be
    /// in doubt.
    pub fn of_ranges(table: &SheetTable<'_>, choices: &[ColumnChoice]) -> Result<Self, Invalid> {
        let columns = TableColumn::all_of(table);
        let mut chooser = ColumnChooser::new(table, &columns, choices, &NothingKnown);
        chooser.choose_ranges()?;
        if !chooser.layout.columns.is_empty() {
            chooser.choose_by_agreement(Name)?;
        }
        Ok(chooser.finish())
    }

    pub fn has(&self, field: SheetField) -> bool {
        self.columns.contains_key(&field)
    }

    /// Empty if the table has no such column.
    pub fn cell<'a>(&self, row: &'a SheetRow, field: SheetField) -> &'a str {
        self.columns.get(&field).map_or("", |at| row.cell(*at))
    }

    /// The cells that could name the row: all but those that are known to be something else.
    pub fn possible_names<'a>(&self, row: &'a SheetRow) -> Vec<&'a str> {
        let is_other =
            |at: usize| self.columns.iter().any(|(field, it)| *it == at && *field != Name);
        row.filled().filter(|(at, _)| !is_other(*at)).map(|(_, cell)| cell).collect()
    }

    /// The cell, if it says something.
    pub fn get<'a>(&self, row: &'a SheetRow, field: SheetField) -> Option<&'a str> {
        Some(self.cell(row, field)).filter(|cell| !cells::says_nothing(cell))
    }
}

/// A column that could be a field.
struct ColumnCandidate<'a> {
    column: &'a TableColumn<'a>,
    title: usize,
    /// With the clouds: 0 for none, 1 for some and 2 for enough.
    agreement: u8,
}

impl<'a> ColumnCandidate<'a> {
    /// Under a fitting title any agreement is enough, as a sheet can be far out of date.
    fn new(column: &'a TableColumn<'a>, field: SheetField, agreeing: usize, of: usize) -> Self {
        let title = column.title_score(field);
        let agreement = match agreeing {
            0 => 0,
            _ if title > 0 || agreeing * 2 > of => 2,
            _ => 1,
        };
        Self { column, title, agreement }
    }
}

/// The column that no other equals or betters. If title and agreement point apart there is none.
fn clear_best(
    field: SheetField,
    mut candidates: Vec<ColumnCandidate<'_>>,
) -> Result<Option<usize>, Invalid> {
    candidates.sort_by_key(|it| Reverse((it.agreement, it.title)));
    let [best, others @ ..] = &candidates[..] else { return Ok(None) };
    let is_rival = |it: &&ColumnCandidate<'_>| {
        it.title > best.title || (it.title, it.agreement) == (best.title, best.agreement)
    };
    match others.iter().find(is_rival) {
        Some(rival) => Err(doubt(field, best.column, rival.column)),
        None => Ok(Some(best.column.at)),
    }
}

/// Two columns that could each be a field.
fn doubt(field: SheetField, first: &TableColumn<'_>, second: &TableColumn<'_>) -> Invalid {
    let (name, first, second) = (field.name(), &first.label, &second.label);
    Invalid::hinted(
        format!("both {first:?} and {second:?} could be the {name}"),
        format!("choose with --column {name}={first:?} or --column {name}={second:?}"),
    )
}

struct ColumnChooser<'a> {
    table: &'a SheetTable<'a>,
    columns: &'a [TableColumn<'a>],
    known: &'a dyn KnownResources,
    layout: TableLayout,
}

impl<'a> ColumnChooser<'a> {
    /// Starts with the columns that the user chose.
    fn new(
        table: &'a SheetTable<'a>,
        columns: &'a [TableColumn<'a>],
        choices: &[ColumnChoice],
        known: &'a dyn KnownResources,
    ) -> Self {
        let mut layout = TableLayout::default();
        for (position, ColumnChoice { field, title }) in choices.iter().enumerate() {
            let exact = columns.iter().find(|it| it.is_called(title));
            if let Some(column) = exact.or(columns.iter().find(|it| it.is_nearly_called(title))) {
                layout.columns.insert(*field, column.at);
                layout.used_choices.push(position);
            }
        }
        Self { table, columns, known, layout }
    }

    fn is_free(&self, at: usize) -> bool {
        !self.layout.columns.values().any(|taken| *taken == at)
    }

    fn free(&self) -> Vec<&'a TableColumn<'a>> {
        self.columns.iter().filter(|column| self.is_free(column.at)).collect()
    }

    fn column(&self, field: SheetField) -> Option<&'a TableColumn<'a>> {
        let at = *self.layout.columns.get(&field)?;
        self.columns.iter().find(|column| column.at == at)
    }

    /// A field that has its column keeps it.
    fn assign(&mut self, field: SheetField, at: Option<usize>) {
        if let Some(at) = at {
            self.layout.columns.entry(field).or_insert(at);
        }
    }

    fn choose_id(&mut self) -> Result<(), Invalid> {
        if self.layout.has(Id) {
            return Ok(());
        }
        let (known, mut candidates) = (self.known, Vec::new());
        for column in self.free() {
            let count =
                |test: &dyn Fn(&str) -> bool| column.count(|it| test(&cells::reference(it)));
            let certain = count(&|it| known.is_id(it));
            let is_one = if column.meaning.says(Id) {
                certain + count(&cells::could_be_id) > 0 || self.table.body.is_empty()
            } else {
                certain > 0
                    && (column.is_dense || column.title_score(Id) > 0)
                    && count(&cells::is_subnet_id) > 0
                    && count(&cells::could_be_id) * 2 > column.sample.len()
            };
            if is_one {
                let existing = count(&|it| known.has_id(it));
                candidates.push(ColumnCandidate::new(column, Id, existing, column.sample.len()));
            }
        }
        // Beside the ids of subnets, those of networks only say where each subnet is.
        let has_subnets = |it: &ColumnCandidate<'_>| {
            it.column.count(|cell| cells::is_subnet_id(&cells::reference(cell))) > 0
        };
        if candidates.iter().any(has_subnets) {
            candidates.retain(has_subnets);
        }
        self.assign(Id, clear_best(Id, candidates)?);
        Ok(())
    }

    fn choose_ranges(&mut self) -> Result<(), Invalid> {
        let chosen_mask = self.layout.columns.get(&Mask).copied();
        let all = RangeColumn::all_of(self.columns, chosen_mask, self.known);
        let mut found = all.clone();
        found.retain(|it| self.is_free(it.column.at) && holds_ranges(it));
        found.sort_by_key(|it| Reverse((it.column.title_score(Cidr), it.valid)));
        found.truncate(WEIGHED_COLUMNS);
        if self.layout.has(Cidr) || found.iter().any(|it| it.ipv4 > 0) {
            self.assign(Ipv6Cidr, found.iter().find(|it| it.ipv4 == 0).map(|it| it.column.at));
            found.retain(|it| it.ipv4 > 0);
        }
        let (outer, mut inner): (Vec<RangeColumn<'a>>, Vec<RangeColumn<'a>>) =
            found.iter().copied().partition(|it| is_of_networks(it, &found));
        // Beside the ranges of networks, unknown ones are subnets' only if they lie in those.
        inner.retain(|it| {
            outer.is_empty()
                || it.subnets > 0
                || it.column.meaning.says(Cidr)
                || outer.iter().any(|network| it.lies_in(network))
        });

        if !self.layout.has(Cidr) {
            // Ranges that nothing speaks for may be subnets that are gone, or no subnets at all.
            let is_blind =
                |it: &RangeColumn<'_>| it.known() == 0 && it.column.title_score(Cidr) == 0;
            if let (Some(unknown), Some(networks)) =
                (inner.first(), outer.iter().find(|it| it.networks > 0))
                && inner.iter().all(is_blind)
                && !self.has_subnet_column()
            {
                return Err(doubt(Cidr, unknown.column, networks.column));
            }
            // Beside the names of subnets, the ranges of networks only say where each one is.
            let only_places = self.has_subnet_column()
                && outer.iter().any(|it| it.networks > 0)
                && outer.iter().all(|it| it.subnets == 0);
            if !inner.is_empty() {
                self.assign(Cidr, best_ranges(Cidr, &inner)?);
            } else if !only_places {
                self.assign(Cidr, best_ranges(NetworkCidr, &outer)?);
            }
        }
        if found.is_empty() {
            // No cell can be read, and under this title each is reported.
            let says_ranges =
                |it: &&TableColumn<'_>| it.meaning.says(Cidr) || it.meaning.says(NetworkCidr);
            let titled = self.free().into_iter().find(says_ranges);
            self.assign(Cidr, titled.map(|column| column.at));
        }
        let main = self.column(Cidr);
        if let Some(main) = all.iter().find(|it| main.is_some_and(|main| main.at == it.column.at)) {
            self.assign(Mask, main.mask);
            self.layout.is_register = is_of_networks(main, &[]);
        }
        if !self.layout.is_register {
            // A column of supernets lies around the others too, but holds no network's range.
            let free = outer.iter().filter(|it| {
                self.is_free(it.column.at)
                    && (it.networks > 0 || it.column.title_score(NetworkCidr) > 0)
            });
            let best = free.max_by_key(|it| (it.networks, it.column.title_score(NetworkCidr)));
            self.assign(NetworkCidr, best.map(|it| it.column.at));
        }
        Ok(())
    }

    /// Whether a column names a subnet in most rows.
    fn has_subnet_column(&self) -> bool {
        self.columns.iter().filter(|column| column.is_dense).any(|column| {
            column.mostly(|cell| cells::is_subnet_id(&cells::reference(cell)))
                || (column.meaning.rank(Name) == Some(0) && !column.sample.is_empty())
        })
    }

    /// A table that has nothing but the ids of networks is a register of them.
    fn choose_network_ids(&mut self) {
        if self.layout.has(Cidr) || self.layout.has(NetworkCidr) {
            return;
        }
        let known = self.known;
        let has_ids =
            |it: &&TableColumn<'_>| it.mostly(|cell| known.is_id(&cells::reference(cell)));
        let names_subnets = self.has_subnet_column()
            || self.columns.iter().any(|it| it.mostly(|cell| known.is_subnet_name(cell)));
        if !names_subnets {
            self.assign(Id, self.free().into_iter().find(has_ids).map(|it| it.at));
        }
    }

    /// Whether a row's cell agrees with what its id, or else its range, belongs to.
    fn is_confirmed(&self, row: &SheetRow, field: SheetField, cell: &str) -> Option<bool> {
        let layout = &self.layout;
        if let Some(id) = layout.get(row, Id) {
            return self.known.confirms(RowKey::Id(&cells::reference(id)), field, cell);
        }
        let ranges = cells::ranges(layout.cell(row, Cidr), layout.get(row, Mask));
        self.known.confirms(RowKey::Range(*ranges.ok()?.first()?), field, cell)
    }

    /// In how many sampled rows the column agrees with the clouds, and in how many it could.
    fn agreement(&self, column: &TableColumn<'_>, field: SheetField) -> (usize, usize) {
        let answer = |row: &&SheetRow| self.is_confirmed(row, field, row.cell(column.at));
        let answers = Vec::from_iter(column.sample.iter().filter_map(answer));
        (answers.iter().filter(|agrees| **agrees).count(), answers.len())
    }

    fn choose_by_agreement(&mut self, field: SheetField) -> Result<(), Invalid> {
        if self.layout.has(field) {
            return Ok(());
        }
        // Tags are made from the owners, so one likeness is too little.
        let least = if field == Owner { 2 } else { 1 };
        let mut candidates = Vec::new();
        for column in self.free() {
            let is_titled = column.title_score(field) > 0;
            let is_anothers = [Network, Account, Region, Owner]
                .into_iter()
                .any(|other| other != field && column.title_score(other) > 0);
            if (is_anothers && !is_titled) || column.mostly(cells::starts_with_address) {
                continue;
            }
            let (agreeing, comparable) = self.agreement(column, field);
            let candidate = ColumnCandidate::new(column, field, agreeing, comparable);
            if is_titled || (candidate.agreement == 2 && agreeing >= least) {
                candidates.push(candidate);
            }
        }
        // A place that disagrees is a finding, and no reason to believe another column.
        match field {
            Name => candidates.sort_by_key(|it| Reverse((it.agreement, it.title))),
            _ => candidates.sort_by_key(|it| Reverse((it.title, it.agreement))),
        }
        if let [best, next, ..] = &candidates[..] {
            let is_tie = best.title == next.title;
            let is_in_doubt = match field {
                Owner => is_tie || next.agreement > best.agreement,
                _ => is_tie && best.agreement == 0,
            };
            if is_in_doubt {
                return Err(doubt(field, best.column, next.column));
            }
        }
        self.assign(field, candidates.first().map(|it| it.column.at));
        Ok(())
    }

    /// The column in which rows are marked as free or as pools.
    fn choose_status(&mut self) {
        let body = &self.table.body;
        let names_resources = [Id, Name, Network].map(|it| self.layout.has(it));
        let has_marks = |column: &&TableColumn<'_>| {
            let values = || body.iter().map(|row| row.cell(column.at));
            let is_clouds = names_resources.contains(&true) && values().all(cells::is_cloud_state);
            let is_tag = column.label.starts_with("tag:")
                || matches!(bare(&column.label).as_str(), "tier" | "env" | "environment" | "plan");
            !is_clouds && !is_tag && values().any(|cell| cells::mark(cell).is_some())
        };
        let marked = self.free().into_iter().filter(has_marks);
        let best = marked.min_by_key(|column| Reverse(column.title_score(Status)));
        self.assign(Status, best.map(|column| column.at));
    }

    fn finish(mut self) -> TableLayout {
        let rank = |field: SheetField| self.column(field).and_then(|it| it.meaning.rank(field));
        let (cidr, name) = (rank(Cidr), rank(Name));
        // Only the plain title "Name" leaves open what is named.
        self.layout.has_subnet_names = matches!(name, Some(0 | 2));
        self.layout.has_subnet_ranges = cidr == Some(0) || self.layout.has(NetworkCidr);
        self.layout.ignored = self.free().into_iter().map(|it| it.label.clone()).collect();
        let fields = self.layout.columns.keys();
        self.layout.labels =
            fields.filter_map(|field| Some((*field, self.column(*field)?.label.clone()))).collect();
        self.layout
    }
}

fn holds_ranges(ranges: &RangeColumn<'_>) -> bool {
    let column = ranges.column;
    // Such as "Largest free block" and "Next available".
    if ["free", "available"].iter().any(|word| bare(&column.label).contains(word))
        && ranges.known() == 0
    {
        return false;
    }
    let fields = [Cidr, NetworkCidr, Ipv6Cidr];
    if fields.into_iter().any(|field| column.title_score(field) > 0) {
        return ranges.valid > 0;
    }
    ranges.valid * 2 >= column.sample.len().max(1) && (column.is_dense || ranges.known() > 0)
}

fn is_of_networks<'a>(ranges: &RangeColumn<'a>, others: &[RangeColumn<'a>]) -> bool {
    let meaning = &ranges.column.meaning;
    if ranges.networks != ranges.subnets {
        return ranges.networks > ranges.subnets;
    }
    meaning.rank(NetworkCidr).is_some()
        || (!meaning.says(Cidr) && others.iter().any(|other| other.lies_in(ranges)))
}

/// `titles` is the field whose titles count. A column that repeats an earlier one is no rival.
fn best_ranges(titles: SheetField, found: &[RangeColumn<'_>]) -> Result<Option<usize>, Invalid> {
    let mut candidates = Vec::new();
    for (position, it) in found.iter().enumerate() {
        if !found[..position].iter().any(|earlier| it.repeats(earlier)) {
            let field = if it.column.title_score(titles) > 0 { titles } else { Cidr };
            candidates.push(ColumnCandidate::new(it.column, field, it.known(), it.valid));
        }
    }
    // Columns such as "AZ a" and "AZ b" are both meant, however few of one's ranges exist.
    let start = |it: &ColumnCandidate<'_>| it.column.label.split([' ', '-', '_']).next().map(bare);
    candidates.sort_by_key(|it| Reverse((it.agreement, it.title)));
    if let [best, others @ ..] = &candidates[..] {
        let is_sibling = |it: &&ColumnCandidate<'_>| {
            it.title == best.title && (it.title > 0 || it.agreement > 0 || start(it) == start(best))
        };
        if let Some(sibling) = others.iter().find(is_sibling) {
            return Err(doubt(Cidr, best.column, sibling.column));
        }
    }
    clear_best(Cidr, candidates)
}
