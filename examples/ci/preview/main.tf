terraform {
  # Each pull request has a workspace, and so a state of its own.
  backend "s3" {
    bucket       = "acme-net"
    key          = "preview.tfstate"
    region       = "eu-central-1"
    use_lockfile = true
  }

  required_version = ">= 1.10"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.0"
    }
  }
}

provider "aws" {
  region              = "eu-central-1"
  allowed_account_ids = ["123456789012"]
}

variable "subnetctl_networks" {
  description = "One lease, from `subnetctl lease take previews HOLDER --format module`."
  type = map(object({
    cidr         = string
    zones        = list(string)
    subnet_cidrs = map(list(string))
    network_tags = map(string)
    subnet_tags  = map(map(string))
  }))
}

# With for_each, an empty map is enough to destroy a preview.
module "vpc" {
  source   = "./vpc"
  for_each = var.subnetctl_networks

  name                = replace(each.key, "/", "-")
  cidr                = each.value.cidr
  azs                 = each.value.zones
  private_subnets     = each.value.subnet_cidrs.private
  vpc_tags            = each.value.network_tags
  private_subnet_tags = each.value.subnet_tags.private
}
