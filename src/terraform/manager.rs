//! The tool that manages a network or a subnet.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    /// OpenTofu too.
    Terraform,
    CloudFormation,
    Eksctl,
    Crossplane,
    Pulumi,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ManagedBy {
    pub tool: Tool,
    /// What the tool calls it, such as `module.vpc.aws_subnet.private[0]`.
    pub address: Option<String>,
    /// The state, stack or cluster that holds it.
    pub source: Option<String>,
}
