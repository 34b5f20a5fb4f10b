use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ipnet::IpNet;
use subnetctl_core::{AddressSet, Provider, Target};

use super::console::{self, FormatArgs};
use super::{Exit, Invocation};
use crate::analysis::columns::{Column, Sheet, SortKey};
use crate::engine::Engine;
use crate::formats::sheets::export;
use crate::inventory::{Filter, Inventory, Resource};
use crate::scope::{account_of_any_cloud, region_of_any_cloud, resource_id};
use crate::support::error::{Error, Result};
use crate::view::json::{self, InventoryBody};
use crate::view::{self, Medium};

/// List subnets or networks
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl inventory --unowned
  subnetctl inventory --sort=-utilization --columns name,cidr,owner,utilization
  subnetctl inventory --format xlsx --out subnets.xlsx --tag-columns cost-center
  subnetctl inventory --owner team-data --owner team-ml --format cidrs
  subnetctl inventory --json > snapshot.json")]
pub struct Args {
    /// List networks instead of subnets
    #[arg(long)]
    networks: bool,
    /// Read no cloud, and show what was last read
    #[arg(long)]
    cached: bool,
    #[command(flatten)]
    format: FormatArgs<Format>,
    /// Write to this file; its extension chooses a format other than text
    #[arg(long, value_name = "FILE", required_if_eq("format", "xlsx"))]
    out: Option<PathBuf>,
    /// The columns to show, such as name,cidr,owner
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS")]
    columns: Vec<Column>,
    /// Tags that get a column each
    #[arg(long, value_delimiter = ',', value_name = "KEYS")]
    tag_columns: Vec<String>,
    /// The columns to sort by; a leading `-` reverses one
    #[arg(long, value_delimiter = ',', value_name = "COLUMNS", allow_hyphen_values = true)]
    sort: Vec<SortKey>,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Csv,
    Xlsx,
    Cidrs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct FilterArgs {
    /// Only this cloud. Any filter with a value can be repeated, to take each of the values
    #[arg(long, ignore_case = true, value_parser = provider())]
    provider: Vec<Provider>,
    /// Only this account, project or subscription, by id or name
    #[arg(long)]
    account: Vec<String>,
    /// Only this region
    #[arg(long)]
    region: Vec<String>,
    /// Only this network, by id or name
    #[arg(long)]
    network: Vec<String>,
    /// Only this owner
    #[arg(long)]
    owner: Vec<String>,
    /// Only this environment
    #[arg(long)]
    env: Vec<String>,
    /// Only this tier
    #[arg(long)]
    tier: Vec<String>,
    /// Only what has this tag
    #[arg(long, value_name = "KEY=VALUE", value_parser = tag)]
    tag: Vec<(String, String)>,
    /// Only what `select` does not match
    #[arg(long)]
    unmanaged: bool,
    /// Only what has no owner
    #[arg(long)]
    unowned: bool,
    /// Leave out default networks and their subnets
    #[arg(long)]
    no_defaults: bool,
}

fn tag(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err("write it as KEY=VALUE, such as cost-center=42"),
    }
}

pub(super) fn provider() -> impl TypedValueParser<Value = Provider> {
    let by_name = |name: String| {
        Provider::ALL
            .into_iter()
            .find(|it| it.as_str().eq_ignore_ascii_case(&name))
            .unwrap_or_default()
    };
    PossibleValuesParser::new(Provider::ALL.map(Provider::as_str)).map(by_name)
}

impl From<&FilterArgs> for Filter {
    fn from(args: &FilterArgs) -> Self {
        Self {
            provider: args.provider.clone(),
            account: args.account.iter().map(String::as_str).map(account_of_any_cloud).collect(),
            region: args.region.iter().map(String::as_str).map(region_of_any_cloud).collect(),
            network: args.network.iter().map(String::as_str).map(resource_id).collect(),
            owner: args.owner.clone(),
            env: args.env.clone(),
            tier: args.tier.clone(),
            tags: args.tag.clone(),
            unmanaged: args.unmanaged,
            unowned: args.unowned,
            no_defaults: args.no_defaults,
        }
    }
}

impl Args {
    pub async fn run(self, invocation: &Invocation) -> Result<Exit> {
        let (engine, filter) = (invocation.engine()?, Filter::from(&self.filter));
        engine.require_accounts()?;
        self.out.iter().try_for_each(|out| invocation.check_output(&engine, out))?;
        let inventory = engine.inventory(&filter.parts(), self.cached).await?;
        filter.check_accounts(&inventory).map_err(Error::new)?;
        let accounted_for = console::account_for(&inventory);
        if accounted_for.is_ok() {
            console::warn_each(filter.misses(&inventory, || known_targets(&engine)));
        }
        if self.format() == Format::Cidrs {
            let ranges = covering(&inventory, self.wanted(&inventory, &filter));
            self.show_ranges(&ranges)?;
            return accounted_for.map(|()| Exit::of(!inventory.is_complete(), ranges.is_empty()));
        }
        // Rows that are only stale are still worth showing, but never worth replacing a file with
        // nothing.
        if accounted_for.is_ok()
            || !inventory.networks.is_empty()
            || (self.format.format == Format::Json && self.out.is_none())
        {
            self.show(&engine, &inventory, &filter)?;
        }
        accounted_for.map(|()| Exit::of(!inventory.is_complete(), false))
    }

    fn format(&self) -> Format {
        let extension = self.out.as_ref().and_then(|out| out.extension()?.to_str());
        match (self.format.format, extension) {
            (Format::Text, Some("md")) => Format::Markdown,
            (Format::Text, Some(other)) => Format::from_str(other, true).unwrap_or(Format::Text),
            (chosen, _) => chosen,
        }
    }

    fn wanted<'a>(&self, inventory: &'a Inventory, filter: &Filter) -> Vec<Resource<'a>> {
        let of_kind = inventory.resources().filter(|it| it.network().is_some() == self.networks);
        of_kind.filter(|it| filter.matches(*it, inventory)).collect()
    }

    fn show_ranges(&self, ranges: &[IpNet]) -> Result<()> {
        // Some firewalls take an empty list to mean any address.
        if ranges.is_empty() {
            console::warn("no range was chosen, so nothing is written");
            return Ok(());
        }
        let lines = ranges.iter().map(|range| range.to_string() + "\n").collect::<String>();
        self.write(lines.as_bytes())
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        match &self.out {
            Some(path) => console::save(path, |out| out.write_all(bytes)),
            None => console::print_bytes(bytes),
        }
    }

    fn show(&self, engine: &Engine, inventory: &Inventory, filter: &Filter) -> Result<()> {
        let format = self.format();
        if format == Format::Json {
            let body = InventoryBody::new(inventory, filter);
            let document = json::document(engine, inventory.is_complete(), body);
            return match &self.out {
                Some(path) => console::save(path, |out| console::write_json(out, &document)),
                None => console::print_json(&document),
            };
        }
        let wanted = self.wanted(inventory, filter);
        let mut columns = self.columns.clone();
        if columns.is_empty() {
            columns = Column::defaults(self.networks, format != Format::Text);
            columns.extend(Column::attributing(inventory, format != Format::Text));
            columns
                .extend(wanted.iter().any(|resource| resource.is_stale()).then_some(Column::Stale));
        }
        columns.extend(self.tag_columns.iter().map(|key| Column::tag(key)));
        let sheet = Sheet::new(inventory, wanted, columns, &self.sort);
        let noun = if self.networks { "network" } else { "subnet" };
        let keeps_columns = !self.columns.is_empty() || format == Format::Markdown;
        let page = |medium| view::inventory::render(&sheet, noun, keeps_columns, medium);
        let bytes = match (format, &self.out) {
            (Format::Csv, _) => export::csv(sheet.into_cells())?,
            (Format::Xlsx, _) => export::xlsx(&sheet.into_cells())?,
            (Format::Markdown, _) => page(Medium::Markdown).into_bytes(),
            (_, Some(_)) => {
                anstream::adapter::strip_str(&page(Medium::Text(None))).to_string().into_bytes()
            }
            (_, None) => return console::print(&page(console::terminal())),
        };
        self.write(&bytes)
    }
}

/// The fewest ranges that hold every address of these resources, and no other.
fn covering(inventory: &Inventory, resources: Vec<Resource<'_>>) -> Vec<IpNet> {
    let mut addresses = AddressSet::default();
    for resource in resources {
        match resource {
            Resource::Subnet(row) => row.cidrs.iter().for_each(|range| addresses.insert(*range)),
            Resource::Network(row) => {
                inventory.footprint(row).into_iter().for_each(|(range, _)| addresses.insert(range));
            }
        }
    }
    addresses.blocks()
}

/// Those that the scope names or an earlier read found. They only serve a suggestion.
fn known_targets(engine: &Engine) -> Vec<Target> {
    let mut known = engine.cache().ok().flatten().unwrap_or_default();
    known.fit_to(&engine.scope);
    let states = known.readings.into_iter().map(|reading| reading.state);
    states.filter(|state| !state.is_directory()).map(|state| state.target).collect()
}
