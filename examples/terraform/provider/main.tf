terraform {
  required_version = ">= 1.5"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.0"
    }
    subnetctl = {
      source = "terraform.local/subnetctl/subnetctl"
    }
  }
}

provider "aws" {
  region              = "eu-central-1"
  allowed_account_ids = ["222222222222"]
}

# It needs access to the ledger alone. The scope `network` has published its pools there.
provider "subnetctl" {
  ledger = "s3://acme-net/ipam/ledger.json"
  scope  = "payments"
}

module "shop" {
  source = "../claim"

  name          = "shop"
  pool          = "network/company"
  prefix_length = 16
  account       = "222222222222"
  region        = "eu-central-1"
  owner         = "team-shop"
  env           = "prod"
  zones         = ["eu-central-1a", "eu-central-1b"]
  subnets       = { private = 20, public = 24 }
}

module "vpc" {
  source = "../vpc"

  name = "shop"
  cidr = module.shop.cidr
  azs  = module.shop.zones

  public_subnets  = module.shop.subnet_cidrs.public
  private_subnets = module.shop.subnet_cidrs.private

  # The tags include the marker by which subnetctl finds a network or a subnet again.
  vpc_tags            = module.shop.network_tags
  public_subnet_tags  = module.shop.subnet_tags.public
  private_subnet_tags = module.shop.subnet_tags.private
}
