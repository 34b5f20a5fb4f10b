//! Which column means what. A column stands for a field by its title, or by cells that agree with
//! the clouds. Where two do, `--column` has to choose.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ipnet::IpNet;
use subnetctl_core::Invalid;

use super::cells;
use super::column::{RangeColumn, TableColumn};
use super::known::{KnownResources, RowKey};
use super::rows::SheetRow;
use super::tables::SheetTable;
use super::titles::SheetField::{
    Account, Cidr, Id, Ipv6Cidr, Mask, Name, Network, NetworkCidr, Owner, Region, Status,
};
use super::titles::{self, BEST_FIT, ColumnChoice, SheetField, bare};

/// How many columns of addresses are weighed.
const WEIGHED_COLUMNS: usize = 32;

pub struct TableLayout<'a> {
    columns: Vec<TableColumn<'a>>,
    /// The position of each field's column. Only `Cidr` can have several.
    fields: Vec<(SheetField, usize)>,
    /// The table's ranges are mostly networks'.
    pub is_register: bool,
}

impl<'a> TableLayout<'a> {
    /// The columns that the user chose, and those of ranges.
    pub fn of_ranges(
        table: &SheetTable<'a>,
        choices: &[ColumnChoice],
        known: &dyn KnownResources,
    ) -> Result<Self, Invalid> {
        let columns = TableColumn::all_of(table);
        let mut layout = Self { columns, fields: Vec::new(), is_register: false };
        for choice in choices {
            let named = layout.named_by(choice);
            let earlier = layout.column(choice.field).filter(|_| choice.field != Cidr);
            if let (Some(first), Some(rival)) = (named.first(), named.get(1).copied().or(earlier)) {
                return Err(doubt(choice.field, first, rival));
            }
            layout.fields.extend(named.first().map(|column| (choice.field, column.at)));
        }
        layout.choose_ranges(known)?;
        Ok(layout)
    }

    pub fn of(
        table: &SheetTable<'a>,
        choices: &[ColumnChoice],
        known: &dyn KnownResources,
    ) -> Result<Self, Invalid> {
        let mut layout = Self::of_ranges(table, choices, known)?;
        layout.choose(Id, |it| it.id_candidates(known))?;
        if layout.has_key() {
            for field in [Name, Network, Account, Region, Owner] {
                layout.choose(field, |it| it.candidates(field, known))?;
            }
            layout.fields.extend(layout.status_column(&table.body).map(|at| (Status, at)));
        }
        Ok(layout)
    }

    /// The columns that have a choice's title exactly, or else nearly.
    pub fn named_by(&self, ColumnChoice { title, .. }: &ColumnChoice) -> Vec<&TableColumn<'a>> {
        let mut named = Vec::from_iter(self.columns.iter().filter(|it| it.is_called(title)));
        if named.is_empty() {
            let is_near = |own: &String| bare(own) == bare(title);
            named.extend(self.columns.iter().filter(|it| it.titles.iter().any(is_near)));
        }
        named
    }

    /// Whether the table has a column by which to find a resource.
    pub fn has_key(&self) -> bool {
        [Id, Cidr, NetworkCidr].into_iter().any(|field| self.has(field))
    }

    pub fn has(&self, field: SheetField) -> bool {
        self.column(field).is_some()
    }

    pub fn has_tiers(&self) -> bool {
        self.all(Cidr).count() > 1
    }

    /// Whatever is in the column of ranges is a subnet's.
    pub fn has_subnet_ranges(&self) -> bool {
        self.has(NetworkCidr) || self.all(Cidr).any(|it| it.fit(Cidr) == BEST_FIT)
    }

    /// Whatever is in the column of names is a subnet's. The plain title "Name" leaves that open.
    pub fn has_subnet_names(&self) -> bool {
        self.all(Name).any(|it| it.fit(Name) > 0 && bare(&it.title) != "name")
    }

    pub fn labels(&self) -> BTreeMap<SheetField, String> {
        let label = |field| Vec::from_iter(self.all(field).map(|it| it.label.as_str())).join(" + ");
        self.fields.iter().map(|(field, _)| (*field, label(*field))).collect()
    }

    /// The columns that stand for no field.
    pub fn free(&self) -> impl Iterator<Item = &TableColumn<'a>> {
        self.columns.iter().filter(|column| self.fields.iter().all(|(_, at)| *at != column.at))
    }

    fn all(&self, field: SheetField) -> impl Iterator<Item = &TableColumn<'a>> {
        let positions = self.fields.iter().filter(move |(it, _)| *it == field);
        positions.filter_map(|(_, at)| self.columns.iter().find(|column| column.at == *at))
    }

    fn column(&self, field: SheetField) -> Option<&TableColumn<'a>> {
        self.all(field).next()
    }

    /// Empty if the table has no such column.
    pub fn cell<'r>(&self, row: &'r SheetRow, field: SheetField) -> &'r str {
        self.column(field).map_or("", |column| row.cell(column.at))
    }

    /// The cell, if it says something.
    pub fn get<'r>(&self, row: &'r SheetRow, field: SheetField) -> Option<&'r str> {
        Some(self.cell(row, field)).filter(|cell| !cells::says_nothing(cell))
    }

    /// The ranges in all columns of a field.
    pub fn ranges(&self, row: &SheetRow, field: SheetField) -> Result<Vec<IpNet>, String> {
        let (mask, mut ranges) = (self.get(row, Mask).filter(|_| field == Cidr), Vec::new());
        for cell in self.all(field).map(|it| row.cell(it.at)).filter(|it| !cells::says_nothing(it))
        {
            ranges.extend(cells::ranges(cell, mask)?);
        }
        Ok(ranges)
    }

    /// The cells that could name the row: all but those that are known to be something else.
    pub fn possible_names<'r>(&self, row: &'r SheetRow) -> Vec<&'r str> {
        self.free().chain(self.column(Name)).map(|column| row.cell(column.at)).collect()
    }

    /// Takes the column that agrees with the clouds, and among equals the one with the best title.
    fn choose(
        &mut self,
        field: SheetField,
        candidates: impl for<'s> Fn(&'s Self) -> Vec<Candidate<'s, 'a>>,
    ) -> Result<(), Invalid> {
        if self.has(field) {
            return Ok(());
        }
        let mut all = candidates(self);
        all.sort_by_key(|(column, agrees)| Reverse((*agrees, column.fit(field))));
        let [(best, agrees), others @ ..] = &all[..] else { return Ok(()) };
        // These decide which resource gets which tag, so agreement alone must not settle them.
        let is_decisive = matches!(field, Id | Cidr | Owner);
        match others.iter().find(|(other, _)| other.fit(field) >= best.fit(field)) {
            Some((rival, _)) if is_decisive || !agrees => return Err(doubt(field, best, rival)),
            _ => self.fields.push((field, best.at)),
        }
        Ok(())
    }

    fn choose_ranges(&mut self, known: &dyn KnownResources) -> Result<(), Invalid> {
        let is_address = |cell: &str| cells::starts_with_address(cell) && !cells::is_mask(cell);
        let addresses = self.free().filter(|it| it.count(is_address) > 0).take(WEIGHED_COLUMNS);
        let mut found = Vec::from_iter(addresses.map(|column| self.as_ranges(column, known)));
        found.retain(|it| it.is_meant);
        let has_ipv4 = self.has(Cidr) || found.iter().any(|it| it.has_ipv4);
        let ipv6 = Vec::from_iter(found.extract_if(.., |it| has_ipv4 && !it.has_ipv4));
        if !self.has(Ipv6Cidr) {
            self.fields.extend(ipv6.first().map(|it| (Ipv6Cidr, it.at)));
        }
        let is_supernet = |it: &RangeColumn| {
            found.iter().any(|other| other.at != it.at && it.only_surrounds(other))
        };
        let found = Vec::from_iter(found.iter().filter(|it| !is_supernet(it)));
        let (networks, subnets): (Vec<_>, Vec<_>) =
            found.iter().copied().partition(|it| it.is_of_networks);
        if !self.has(Cidr) && subnets.len() > 1 && subnets.iter().all(|it| it.is_tier) {
            self.fields.extend(subnets.iter().map(|it| (Cidr, it.at)));
        }
        // Ranges that nothing speaks for may be subnets that are gone, or no subnets at all. Beside
        // subnets' ranges or names, those of networks only say where each one is.
        let is_about_subnets = subnets.iter().any(|it| it.is_titled || it.known > 0)
            || (self.names_subnets() && networks.iter().any(|it| it.known > 0));
        let main = if is_about_subnets { subnets } else { found };
        self.choose(Cidr, |layout| layout.among(&main))?;
        if main.is_empty() && networks.is_empty() {
            // No cell can be read, and under this title each is reported.
            let says_so = |title: &str| Cidr.is_named_by(title) || NetworkCidr.is_named_by(title);
            self.choose(Cidr, |it| {
                Vec::from_iter(it.free().find(|it| says_so(&it.title)).map(|it| (it, false)))
            })?;
        }
        if let Some(main) = self.column(Cidr).map(|column| self.as_ranges(column, known)) {
            self.fields.extend(main.mask.filter(|_| !self.has(Mask)).map(|at| (Mask, at)));
            self.is_register = main.is_of_networks;
        }
        if !self.is_register {
            self.choose(NetworkCidr, |layout| layout.among(&networks))?;
        }
        Ok(())
    }

    fn among(&self, found: &[&RangeColumn]) -> Vec<Candidate<'_, 'a>> {
        let agrees = |at| Some(found.iter().find(|it| it.at == at)?.known > 0);
        self.free().filter_map(|column| Some((column, agrees(column.at)?))).collect()
    }

    fn as_ranges(&self, column: &TableColumn<'_>, known: &dyn KnownResources) -> RangeColumn {
        match self.column(Mask) {
            Some(chosen) => RangeColumn::new(column, Some(chosen.at), known),
            None => RangeColumn::with_best_mask(column, self.free(), known),
        }
    }

    /// Whether a column names a subnet in most rows.
    fn names_subnets(&self) -> bool {
        self.columns.iter().filter(|column| column.is_dense).any(|column| {
            column.mostly(|cell| cells::is_subnet_id(&cells::reference(cell)))
                || (column.fit(Name) == BEST_FIT && !column.sample.is_empty())
        })
    }

    fn id_candidates(&self, known: &dyn KnownResources) -> Vec<Candidate<'_, 'a>> {
        let count = |column: &TableColumn<'_>, test: &dyn Fn(&str) -> bool| {
            column.count(|cell| test(&cells::reference(cell)))
        };
        let mut found = Vec::from_iter(self.free().filter(|column| {
            let ids = count(column, &|it| cells::could_be_id(it) || known.has_id(it));
            let is_full = (column.is_dense || column.fit(Id) > 0) && ids * 2 > column.sample.len();
            (Id.is_named_by(&column.title) && ids > 0)
                || (is_full && count(column, &|it| known.is_id(it)) > 0)
        }));
        // The ids of networks mostly say where a row is. With nothing else, they are what it is.
        let has_subnets = |column: &&TableColumn<'_>| count(column, &cells::is_subnet_id) > 0;
        if found.iter().any(has_subnets) {
            found.retain(has_subnets);
        } else if self.has(Cidr)
            || self.names_subnets()
            || self.columns.iter().any(|it| it.mostly(|cell| known.is_subnet_name(cell)))
        {
            found.retain(|column| Id.is_named_by(&column.title));
        }
        found.into_iter().map(|it| (it, count(it, &|id| known.has_id(id)) > 0)).collect()
    }

    /// The columns with the field's title, or whose cells agree with what each row's id, or else
    /// its range, belongs to.
    fn candidates(&self, field: SheetField, known: &dyn KnownResources) -> Vec<Candidate<'_, 'a>> {
        let confirms = |row: &SheetRow, cell: &str| match self.get(row, Id) {
            Some(id) => known.confirms(RowKey::Id(&cells::reference(id)), field, cell),
            None => {
                known.confirms(RowKey::Range(*self.ranges(row, Cidr).ok()?.first()?), field, cell)
            }
        };
        let mut candidates = Vec::new();
        for column in self.free().filter(|it| !it.mostly(cells::starts_with_address)) {
            let answers = column.sample.iter().filter_map(|row| confirms(row, row.cell(column.at)));
            let (yes, no): (Vec<bool>, Vec<bool>) = answers.partition(|agrees| *agrees);
            let is_anothers =
                [Network, Account, Region, Owner].iter().any(|it| column.fit(*it) > 0);
            // Tags are made from the owners, so one likeness is too little.
            let is_plain = yes.len() > no.len() && (field != Owner || yes.len() > 1);
            if column.fit(field) > 0 || (is_plain && !is_anothers) {
                candidates.push((column, !yes.is_empty()));
            }
        }
        candidates
    }

    /// The column in which rows are marked as free or as pools, unless the user chose one.
    fn status_column(&self, body: &[&SheetRow]) -> Option<usize> {
        let names_resources = [Id, Name, Network].into_iter().any(|it| self.has(it));
        let marked = self.free().filter(|column| {
            let values = || body.iter().map(|row| row.cell(column.at));
            let is_clouds = names_resources && values().all(cells::is_cloud_state);
            !is_clouds
                && !titles::is_tag(&column.label)
                && values().any(|it| cells::mark(it).is_some())
        });
        marked
            .min_by_key(|it| Reverse(it.fit(Status)))
            .map(|it| it.at)
            .filter(|_| !self.has(Status))
    }
}

/// A column that could be a field, and whether the clouds agree with it.
type Candidate<'s, 'a> = (&'s TableColumn<'a>, bool);

fn doubt(field: SheetField, first: &TableColumn<'_>, second: &TableColumn<'_>) -> Invalid {
    let (name, first, second) = (field.name(), &first.label, &second.label);
    let both = if field == Cidr { ", or give both" } else { "" };
    Invalid::hinted(
        format!("both {first:?} and {second:?} could be the {name}"),
        format!("choose with --column {name}={first:?} or --column {name}={second:?}{both}"),
    )
}
