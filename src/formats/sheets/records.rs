//! Reads a sheet's rows into records, and gives an account of how the sheet was read.

use std::collections::BTreeMap;
use std::fmt;

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::Invalid;

use super::cells::{self, SpaceMark};
use super::known::KnownResources;
use super::layout::TableLayout;
use super::rows::{SheetRow, Tab};
use super::tables::{self, SheetTable};
use super::titles::SheetField::{
    Account, Cidr, Id, Ipv6Cidr, Name, Network, NetworkCidr, Owner, Region, Status,
};
use super::titles::{ColumnChoice, SheetField};
use crate::scope::region_of_any_cloud;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RowLocation {
    pub tab: Option<String>,
    pub row: usize,
}

impl fmt::Display for RowLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tab.iter().try_for_each(|tab| write!(f, "{tab}, "))?;
        write!(f, "row {}", self.row)
    }
}

/// What a row is about, as far as the sheet tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowSubject {
    Subnet,
    /// A row of a register, which may have a subnet among its networks.
    LikelyNetwork,
    /// A row of a table of subnets in which only the network's columns are filled.
    NetworkOfSubnets,
    Either,
}

#[derive(Clone, Debug, Serialize)]
pub struct SheetRecord {
    #[serde(flatten)]
    pub place: RowLocation,
    pub id: Option<String>,
    /// The first of `ranges`.
    pub cidr: Option<IpNet>,
    pub name: Option<String>,
    pub network: Option<String>,
    pub account: Option<String>,
    pub region: Option<String>,
    pub owner: Option<String>,
    #[serde(skip)]
    pub ranges: Vec<IpNet>,
    #[serde(skip)]
    pub network_ranges: Vec<IpNet>,
    /// The row's cells that are the name or the id of some subnet.
    #[serde(skip)]
    pub subnet_names: Vec<String>,
    #[serde(skip)]
    pub about: RowSubject,
    #[serde(skip)]
    pub mark: Option<SpaceMark>,
    /// The position of the row's table among the sheet's tables.
    #[serde(skip)]
    pub table: usize,
}

impl SheetRecord {
    /// A subnet for each range. The row's id and name are no single one's.
    fn into_tiers(self) -> Vec<Self> {
        if self.ranges.len() < 2 || self.about == RowSubject::NetworkOfSubnets {
            return vec![self];
        }
        let shared = Self { id: None, name: None, ranges: Vec::new(), ..self };
        let tier = |it: IpNet| Self { cidr: Some(it), ranges: vec![it], ..shared.clone() };
        self.ranges.into_iter().map(tier).collect()
    }
}

#[derive(Debug, Serialize)]
pub struct UnreadableRow {
    #[serde(flatten)]
    pub place: RowLocation,
    pub message: String,
}

#[derive(Debug, Serialize)]
pub struct TableReading {
    pub tab: Option<String>,
    pub header_rows: Vec<usize>,
    pub first_row: Option<usize>,
    pub last_row: Option<usize>,
    /// How many rows were compared or reported.
    pub rows: usize,
    pub columns: BTreeMap<SheetField, String>,
    pub ignored_columns: Vec<String>,
}

/// How the sheet was read.
#[derive(Debug, Default, Serialize)]
pub struct SheetReading {
    pub tables: Vec<TableReading>,
    pub decorations: Vec<RowLocation>,
    /// Those with no table. Their rows are decorations.
    pub skipped_tabs: Vec<String>,
}

#[derive(Debug, Default)]
pub struct SheetRecords {
    pub records: Vec<SheetRecord>,
    pub problems: Vec<UnreadableRow>,
    pub reading: SheetReading,
}

pub fn read_records(
    tabs: &[Tab],
    choices: &[ColumnChoice],
    known: &dyn KnownResources,
) -> Result<SheetRecords, Invalid> {
    if tabs.iter().all(|tab| tab.rows.is_empty()) {
        return Err(Invalid::hinted("it is empty", "check that it is the right file"));
    }
    let (mut all, mut unused) = (SheetRecords::default(), Vec::from_iter(choices));
    for tab in tabs.iter().filter(|tab| !tab.rows.is_empty()) {
        let (tables, mut decorations) =
            tables::split(&tab.rows, choices, known).map_err(|it| tab.blame(it))?;
        let layouts = tables.iter().map(|table| {
            TableLayout::of(table, choices, known).map_err(|doubt| Invalid {
                cause: format!("{}: {}", start_of(tab, table), doubt.cause),
                ..doubt
            })
        });
        let layouts = layouts.collect::<Result<Vec<_>, _>>()?;
        unused.retain(|choice| layouts.iter().all(|it| it.named_by(choice).is_empty()));
        let has_key = |row| tables::key_column(row, known).is_some();
        if layouts.iter().any(TableLayout::has_key) || tab.rows.iter().any(has_key) {
            tables
                .iter()
                .zip(&layouts)
                .for_each(|(table, layout)| all.add(tab, table, layout, known));
        } else {
            all.reading.skipped_tabs.extend(tab.name.clone());
            decorations = tab.rows.iter().map(|row| row.number).collect();
        }
        decorations.extend(&tab.prose);
        decorations.sort_unstable();
        let places = decorations.into_iter().map(|row| RowLocation { tab: tab.name.clone(), row });
        all.reading.decorations.extend(places);
    }
    if all.reading.tables.iter().all(|table| table.columns.is_empty()) {
        let cause = "no table has a column of ranges or subnet ids";
        return Err(Invalid::hinted(cause, NAME_THE_COLUMN));
    }
    match unused.first() {
        Some(choice) => Err(Invalid::hinted(
            format!("there is no column {:?}", choice.title),
            "check --column against the header",
        )),
        None => Ok(all),
    }
}

const NAME_THE_COLUMN: &str = "name it with --column cidr=TITLE or --column id=TITLE";

fn start_of(tab: &Tab, table: &SheetTable<'_>) -> RowLocation {
    let first = table.header.first().or(table.body.first());
    RowLocation { tab: tab.name.clone(), row: first.map_or(1, |row| row.number) }
}

impl SheetRecords {
    fn add(
        &mut self,
        tab: &Tab,
        table: &SheetTable<'_>,
        layout: &TableLayout<'_>,
        known: &dyn KnownResources,
    ) {
        let position = self.reading.tables.len();
        for row in &table.body {
            let place = RowLocation { tab: tab.name.clone(), row: row.number };
            match record(place.clone(), position, row, layout, known) {
                Ok(record) if layout.has_tiers() => self.records.extend(record.into_tiers()),
                Ok(record) => self.records.push(record),
                Err(message) => self.problems.push(UnreadableRow { place, message }),
            }
        }
        self.reading.tables.push(TableReading {
            tab: tab.name.clone(),
            header_rows: table.header_rows(),
            first_row: table.body.first().map(|row| row.number),
            last_row: table.body.last().map(|row| row.number),
            rows: table.body.len(),
            columns: if layout.has_key() { layout.labels() } else { BTreeMap::new() },
            ignored_columns: layout.free().map(|column| column.label.clone()).collect(),
        });
    }
}

fn record(
    place: RowLocation,
    table: usize,
    row: &SheetRow,
    layout: &TableLayout<'_>,
    known: &dyn KnownResources,
) -> Result<SheetRecord, String> {
    if !layout.has_key() {
        return Err(format!("its table has no column of ranges or ids; {NAME_THE_COLUMN}"));
    }
    let get = |field: SheetField| layout.get(row, field);
    let mut id = get(Id).map(cells::reference);
    id.take_if(|id| !cells::could_be_id(id) && !known.is_id(id));
    let mut ranges = layout.ranges(row, Cidr)?;
    if ranges.is_empty() {
        ranges = layout.ranges(row, Ipv6Cidr)?;
    }
    let mut network = get(Network).map(network_as_written);
    let network_ranges = layout.ranges(row, NetworkCidr).unwrap_or_default();

    // A free range is often marked where its name or its owner would be.
    let (mut name, mut owner) = (get(Name), get(Owner));
    let is_free = |cell: &str| cells::mark(cell) == Some(SpaceMark::Free);
    let for_name = name.take_if(|it| is_free(it) && !known.is_subnet_name(it));
    let for_owner = owner.take_if(|it| id.is_none() && is_free(it));
    let mut status = get(Status);
    status.take_if(|it| id.is_some() && cells::is_cloud_state(it));
    let mark = [status, for_name, for_owner].into_iter().flatten().find_map(cells::mark);

    let names_subnet = name.is_some() && layout.has_subnet_names();
    if names_subnet
        && id.as_deref().is_some_and(|it| cells::could_be_id(it) && !cells::is_subnet_id(it))
    {
        // Beside a subnet's name, a network's id only says where the subnet is.
        network = id.take();
    }
    let mut subnet_names = layout.possible_names(row);
    subnet_names.retain(|it| known.is_subnet_name(it));
    let mut about = if names_subnet || layout.has_subnet_ranges() {
        RowSubject::Subnet
    } else if layout.is_register {
        RowSubject::LikelyNetwork
    } else {
        RowSubject::Either
    };
    if id.is_none() && ranges.is_empty() {
        let is_blank = [Id, Cidr].map(|it| cells::is_blank(layout.cell(row, it)));
        if names_subnet || is_blank.contains(&false) {
            let message = if network_ranges.is_empty() {
                NO_KEY
            } else {
                "it has its network's range, but neither a range nor an id of its own"
            };
            return Err(message.into());
        } else if !network_ranges.is_empty() {
            ranges.clone_from(&network_ranges);
            about = RowSubject::NetworkOfSubnets;
        } else if layout.is_register && network.as_deref().is_some_and(|it| known.is_id(it)) {
            id.clone_from(&network);
        } else {
            return Err(NO_KEY.into());
        }
    }
    Ok(SheetRecord {
        place,
        id,
        cidr: ranges.first().copied(),
        name: name.map(str::to_owned),
        network,
        account: get(Account).map(cells::account),
        region: get(Region).map(region_of_any_cloud),
        owner: owner.map(|owner| owner.split_whitespace().collect::<Vec<_>>().join(" ")),
        ranges,
        network_ranges,
        subnet_names: subnet_names.into_iter().map(str::to_owned).collect(),
        about,
        mark,
        table,
    })
}

const NO_KEY: &str = "it has neither a range nor a subnet id";

/// An id as the cloud spells it, or a name as the sheet does.
fn network_as_written(cell: &str) -> String {
    let reference = cells::reference(cell);
    if cells::could_be_id(&reference) { reference } else { cell.to_owned() }
}
