use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use subnetctl_core::Provider;

use super::console::{self, FormatArgs};
use super::{Context, Exit};
use crate::error::Result;
use crate::estate::Estate;
use crate::inventory::{Filter, Inventory};
use crate::scope::{account_of_any_cloud, region_of_any_cloud, resource_id};
use crate::sheets::{Column, Sheet, SortKey, export};
use crate::view::json::{self, InventoryBody};
use crate::view::{self, Medium};

/// List subnets, or networks
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl inventory --unowned
  subnetctl inventory --sort=-utilization --columns name,cidr,owner,utilization
  subnetctl inventory --format xlsx --out subnets.xlsx --tag-columns cost-center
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
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct FilterArgs {
    /// Only this cloud
    #[arg(long, ignore_case = true, value_parser = provider())]
    provider: Option<Provider>,
    /// Only this account, project or subscription
    #[arg(long)]
    account: Option<String>,
    /// Only this region
    #[arg(long)]
    region: Option<String>,
    /// Only this network, by id or name
    #[arg(long)]
    network: Option<String>,
    /// Only this owner
    #[arg(long)]
    owner: Option<String>,
    /// Only this environment
    #[arg(long)]
    env: Option<String>,
    /// Only this tier
    #[arg(long)]
    tier: Option<String>,
    /// Only what `select` does not match
    #[arg(long)]
    unmanaged: bool,
    /// Only what has no owner
    #[arg(long)]
    unowned: bool,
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
            provider: args.provider,
            account: args.account.as_deref().map(account_of_any_cloud),
            region: args.region.as_deref().map(region_of_any_cloud),
            network: args.network.as_deref().map(resource_id),
            owner: args.owner.clone(),
            env: args.env.clone(),
            tier: args.tier.clone(),
            unmanaged: args.unmanaged,
            unowned: args.unowned,
        }
    }
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let (estate, filter) = (context.estate()?, Filter::from(&self.filter));
        estate.require_accounts()?;
        self.out.iter().try_for_each(|out| context.check_output(&estate, out))?;
        let inventory = estate.inventory(&[filter.part()], self.cached).await?;
        let accounted_for = console::account_for(&inventory);
        // Rows that are only stale are still worth showing, but never worth replacing a file with
        // nothing.
        if accounted_for.is_ok()
            || !inventory.networks.is_empty()
            || (self.format.format == Format::Json && self.out.is_none())
        {
            self.show(&estate, &inventory, &filter)?;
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

    fn show(&self, estate: &Estate, inventory: &Inventory, filter: &Filter) -> Result<()> {
        let format = self.format();
        if format == Format::Json {
            let document = json::document(
                estate,
                inventory.is_complete(),
                InventoryBody::new(inventory, filter),
            );
            return match &self.out {
                Some(path) => console::save(path, |out| console::write_json(out, &document)),
                None => console::print_json(&document),
            };
        }
        let wanted = inventory
            .resources()
            .filter(|it| it.network().is_some() == self.networks && filter.matches(*it, inventory));
        let wanted: Vec<_> = wanted.collect();
        let mut columns = self.columns.clone();
        if columns.is_empty() {
            columns = Column::defaults(self.networks, format != Format::Text);
            columns
                .extend(wanted.iter().any(|resource| resource.is_stale()).then_some(Column::Stale));
        }
        columns.extend(self.tag_columns.iter().map(|key| Column::tag(key)));
        let sheet = Sheet::new(inventory, wanted, columns, &self.sort);
        let noun = if self.networks { "network" } else { "subnet" };
        let page = |medium| {
            view::inventory::render(
                &sheet,
                noun,
                !self.columns.is_empty() || medium == Medium::Markdown,
                medium,
            )
        };
        let bytes = match (format, &self.out) {
            (Format::Csv, _) => export::csv(sheet)?,
            (Format::Xlsx, _) => export::xlsx(sheet)?,
            (Format::Markdown, _) => page(Medium::Markdown).into_bytes(),
            (_, Some(_)) => {
                anstream::adapter::strip_str(&page(Medium::Text(None))).to_string().into_bytes()
            }
            (_, None) => return console::print(&page(console::terminal())),
        };
        match &self.out {
            Some(path) => console::save(path, |out| out.write_all(&bytes)),
            None => console::print_bytes(&bytes),
        }
    }
}
