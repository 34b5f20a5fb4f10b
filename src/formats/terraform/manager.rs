//! The tool that manages a network or a subnet, and the traces that each tool leaves.

use std::fmt;

use serde::Serialize;
use subnetctl_core::{Creator, Tags, tags};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    /// OpenTofu too.
    Terraform,
    CloudFormation,
    Eksctl,
    Crossplane,
    Pulumi,
}

impl Tool {
    pub fn title(self) -> &'static str {
        match self {
            Self::Terraform => "Terraform",
            Self::CloudFormation => "CloudFormation",
            Self::Eksctl => "eksctl",
            Self::Crossplane => "Crossplane",
            Self::Pulumi => "Pulumi",
        }
    }

    /// Terraform comes last, because Pulumi and Crossplane call through its providers.
    pub fn of_creator(creator: &Creator) -> Option<Self> {
        match creator.user_agent.as_deref().and_then(Self::other_than_terraform_in) {
            None if creator.is_terraform() => Some(Self::Terraform),
            other => other,
        }
    }

    fn other_than_terraform_in(text: &str) -> Option<Self> {
        let tools = [Self::Pulumi, Self::Crossplane, Self::Eksctl, Self::CloudFormation];
        tools.into_iter().find(|tool| tags::mentions(text, tool.title()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ManagedBy {
    pub tool: Tool,
    /// What the tool calls the resource, such as `module.vpc.aws_subnet.private[0]`.
    pub address: Option<String>,
    /// The state, stack or cluster that holds the resource.
    pub source: Option<String>,
}

impl From<Tool> for ManagedBy {
    fn from(tool: Tool) -> Self {
        Self { tool, address: None, source: None }
    }
}

impl ManagedBy {
    /// The tags that a tool sets itself outrank those that people write.
    pub fn by_tags(held: &Tags) -> Option<Self> {
        let tag = |key: &str| held.get(key).cloned();
        let address = tag("aws:cloudformation:logical-id");
        // eksctl works through CloudFormation, so its resources have the tags of both.
        if held.keys().any(|key| key.starts_with("alpha.eksctl.io/")) {
            let source = tag("alpha.eksctl.io/cluster-name");
            return Some(Self { tool: Tool::Eksctl, address, source });
        }
        if let Some(stack) = tag("aws:cloudformation:stack-name") {
            return Some(Self { tool: Tool::CloudFormation, address, source: Some(stack) });
        }
        if let Some(kind) = held.get("crossplane-kind") {
            let address = held.get("crossplane-name").map(|name| format!("{kind}/{name}"));
            return Some(Self { tool: Tool::Crossplane, address, source: None });
        }
        if tags::say_terraform(held) {
            return Some(Tool::Terraform.into());
        }
        held.iter().find_map(|(key, value)| {
            let tool = Tool::other_than_terraform_in(value)?;
            tags::names_a_tool(key).then(|| tool.into())
        })
    }

    /// Whether a state was seen to hold the resource, where a tag or a log only says so.
    pub fn is_in_a_state(&self) -> bool {
        self.tool == Tool::Terraform && self.source.is_some()
    }
}

/// `Terraform as aws_vpc.main in net/terraform.tfstate`.
impl fmt::Display for ManagedBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.tool.title())?;
        self.address.iter().try_for_each(|address| write!(f, " as {address}"))?;
        self.source.iter().try_for_each(|source| write!(f, " in {source}"))
    }
}
