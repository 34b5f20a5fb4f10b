//! The inventory as rows and columns, for every table and export.

use std::cmp::Ordering;
use std::str::FromStr;

use subnetctl_core::sheet::Cell;

use crate::inventory::{Inventory, OwnerSource, Resource};
use crate::space::map::largest_free_block;
use crate::support::text;

macro_rules! columns {
    ($($column:ident: $key:literal, $title:literal, $short:literal;)*) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Column {
            $($column,)*
            Tag(String),
        }

        /// Each column with its name in `--columns`, its title, and its title in a terminal.
        const NAMES: &[(Column, &str, &str, &str)] = &[$((Column::$column, $key, $title, $short)),*];
    };
}

columns! {
    Provider: "provider", "Provider", "Cloud";
    Account: "account", "Account", "Account";
    AccountName: "account_name", "Account name", "Account";
    Region: "region", "Region", "Region";
    NetworkId: "network_id", "Network ID", "Network ID";
    NetworkName: "network_name", "Network name", "Network";
    Id: "id", "ID", "ID";
    SubnetId: "subnet_id", "Subnet ID", "Subnet ID";
    Name: "name", "Name", "Name";
    Cidr: "cidr", "CIDR", "CIDR";
    Cidrs: "cidrs", "All ranges", "Ranges";
    Zone: "zone", "Zone", "Zone";
    ZoneId: "zone_id", "Zone ID", "Zone ID";
    Public: "public", "Public", "Public";
    Tier: "tier", "Tier", "Tier";
    Owner: "owner", "Owner", "Owner";
    OwnerSource: "owner_source", "Owner source", "Owner by";
    Env: "env", "Env", "Env";
    Managed: "managed", "Managed", "Managed";
    Tool: "managed_by", "Tool", "Tool";
    ToolAddress: "managed_by_address", "Tool's name for it", "Tool's name";
    ToolSource: "managed_by_source", "State or stack", "State or stack";
    TotalIps: "total_ips", "Total addresses", "Total";
    AvailableIps: "available_ips", "Free addresses", "Free";
    Utilization: "utilization", "Utilization", "Used";
    MissingTags: "missing_tags", "Missing tags", "Missing tags";
    RouteTable: "route_table", "Route table", "Route table";
    Subnets: "subnets", "Subnets", "Subnets";
    LargestFreeBlock: "largest_free_block", "Largest free block", "Largest free";
    SyncedAt: "synced_at", "Last sync", "Last sync";
    Stale: "stale", "Stale", "Stale";
}

impl Column {
    pub fn defaults(networks: bool, export: bool) -> Vec<Self> {
        let keys = match (networks, export) {
            (false, true) => {
                "provider account region network_id network_name subnet_id name cidr zone public \
                 tier owner env total_ips available_ips utilization missing_tags route_table \
                 synced_at"
            }
            (false, false) => {
                "provider account_name region network_name id name cidr public owner env \
                 available_ips utilization"
            }
            (true, true) => {
                "provider account region network_id name cidrs managed owner env subnets \
                 largest_free_block synced_at"
            }
            (true, false) => {
                "provider account_name region id name cidrs managed owner env subnets \
                 largest_free_block"
            }
        };
        keys.split_whitespace().filter_map(|key| key.parse().ok()).collect()
    }

    /// What joins the default columns where it has something to say. A tag alone does not change
    /// the columns of an export.
    pub fn attributing(inventory: &Inventory, export: bool) -> Vec<Self> {
        let mut columns = Vec::new();
        if inventory.resources().any(|it| it.ownership().is_by_rule()) {
            columns.push(Self::OwnerSource);
        }
        if !inventory.states.is_empty()
            || (!export && inventory.resources().any(|it| it.managed_by().is_some()))
        {
            columns.push(Self::Tool);
        }
        columns
    }

    pub fn title(&self) -> &str {
        self.names().0
    }

    pub fn short_title(&self) -> &str {
        self.names().1
    }

    fn names(&self) -> (&str, &str) {
        match (self, NAMES.iter().find(|(column, ..)| column == self)) {
            (Self::Tag(title), _) => (title, title),
            (_, named) => named.map(|(_, _, title, short)| (*title, *short)).unwrap_or_default(),
        }
    }

    pub fn tag(key: &str) -> Self {
        Self::Tag(format!("tag:{key}"))
    }

    fn of(&self, resource: Resource<'_>, inventory: &Inventory) -> Option<Cell> {
        let text = |text: &str| (!text.is_empty()).then(|| Cell::Text(text.into()));
        let (subnet, ownership) = (resource.subnet(), resource.ownership());
        match self {
            Self::Provider => text(resource.provider().as_str()),
            Self::Account => text(resource.account()),
            Self::AccountName => text(resource.account_name().unwrap_or(resource.account())),
            Self::Region => text(resource.region()),
            Self::NetworkId => text(resource.network_id()),
            Self::NetworkName => text(inventory.network(resource.network_id())?.name.as_ref()?),
            Self::Id | Self::SubnetId => text(resource.id()),
            Self::Name => text(resource.name()?),
            Self::Cidr => {
                let first_ipv4 = subnet.and_then(|row| row.cidr());
                text(&first_ipv4.or(resource.cidrs().first().copied())?.to_string())
            }
            Self::Cidrs => text(&text::join(resource.cidrs())),
            Self::Zone => text(subnet?.zone.as_ref()?),
            Self::ZoneId => text(subnet?.zone_id.as_ref()?),
            Self::Public => subnet?.public.map(Cell::Flag),
            Self::Tier => text(ownership.tier.as_ref()?),
            Self::Owner => text(ownership.owner.as_ref()?),
            Self::OwnerSource => text(match ownership.owner_source? {
                OwnerSource::Tag => "tag",
                OwnerSource::Rule => "rule",
            }),
            Self::Tool => text(resource.managed_by()?.tool.title()),
            Self::ToolAddress => text(resource.managed_by()?.address.as_ref()?),
            Self::ToolSource => text(resource.managed_by()?.source.as_ref()?),
            Self::Env => text(ownership.env.as_ref()?),
            Self::Managed => ownership.managed.map(Cell::Flag),
            Self::TotalIps => subnet?.total_ips.map(Cell::Count),
            Self::AvailableIps => subnet?.available_ips.map(Cell::Count),
            Self::Utilization => subnet?.utilization().map(Cell::Share),
            Self::MissingTags => text(&text::join(ownership.missing_tags.as_ref()?)),
            Self::RouteTable => text(subnet?.route_table.as_ref()?),
            Self::Subnets => {
                Some(Cell::Count(inventory.subnets_of(resource.network()?).len() as u64))
            }
            Self::LargestFreeBlock => {
                text(&largest_free_block(inventory, resource.network()?)?.to_string())
            }
            Self::SyncedAt => text(&inventory.target(&resource.target())?.synced_at?.to_string()),
            Self::Stale => Some(Cell::Flag(resource.is_stale())),
            Self::Tag(title) => text(
                resource.provider().rules().tag(resource.tags()?, title.strip_prefix("tag:")?)?,
            ),
        }
    }
}

impl FromStr for Column {
    type Err = String;

    fn from_str(key: &str) -> Result<Self, String> {
        if let Some(tag) = key.strip_prefix("tag:") {
            return Ok(Self::tag(tag));
        }
        let key = key.trim().to_lowercase().replace(['-', ' '], "_");
        let is_it = |name: &str| name.to_lowercase().replace(' ', "_") == key;
        let found = NAMES.iter().find(|(_, name, ..)| *name == key);
        let found =
            found.or(NAMES.iter().find(|(_, _, title, short)| is_it(title) || is_it(short)));
        found.map(|(column, ..)| column.clone()).ok_or_else(|| {
            format!("use one of {}, or tag:KEY", text::join(NAMES.iter().map(|(_, key, ..)| key)))
        })
    }
}

#[derive(Clone, Debug)]
pub struct SortKey {
    column: Column,
    descending: bool,
}

impl FromStr for SortKey {
    type Err = String;

    fn from_str(key: &str) -> Result<Self, String> {
        Ok(Self { descending: key.starts_with('-'), column: key.trim_start_matches('-').parse()? })
    }
}

impl SortKey {
    /// Ranges sort by address, and what is unknown comes last either way.
    fn order(&self, a: Resource<'_>, b: Resource<'_>, inventory: &Inventory) -> Ordering {
        let order = match (&self.column, self.column.of(a, inventory), self.column.of(b, inventory))
        {
            (Column::Cidr | Column::Cidrs, Some(_), Some(_)) => a.cidrs().cmp(b.cidrs()),
            (_, Some(a), Some(b)) => a.partial_cmp(&b).unwrap_or(Ordering::Equal),
            (_, a, b) => return a.is_none().cmp(&b.is_none()),
        };
        if self.descending { order.reverse() } else { order }
    }
}

#[derive(PartialEq)]
pub struct Sheet {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
}

impl Sheet {
    pub fn new(
        inventory: &Inventory,
        mut resources: Vec<Resource<'_>>,
        columns: Vec<Column>,
        sort: &[SortKey],
    ) -> Self {
        resources.sort_by(|a, b| {
            sort.iter().fold(Ordering::Equal, |order, key| {
                order.then_with(|| key.order(*a, *b, inventory))
            })
        });
        let cell = |column: &Column, it| column.of(it, inventory).unwrap_or(Cell::Unknown);
        let row = |resource| columns.iter().map(|column| cell(column, resource)).collect();
        Self { rows: resources.into_iter().map(row).collect(), columns }
    }

    /// Every subnet, in the columns of an export.
    pub fn export(inventory: &Inventory, tag_columns: &[String]) -> Self {
        let mut columns = Column::defaults(false, true);
        columns.extend(Column::attributing(inventory, true));
        columns.extend(tag_columns.iter().map(|key| Column::tag(key)));
        Self::new(inventory, inventory.subnets.iter().map(Resource::Subnet).collect(), columns, &[])
    }

    /// The header, then the rows.
    pub fn into_cells(self) -> Vec<Vec<Cell>> {
        let header = self.columns.iter().map(|column| Cell::Text(column.title().into())).collect();
        std::iter::once(header).chain(self.rows).collect()
    }
}
