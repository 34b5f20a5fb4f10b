terraform {
  required_version = ">= 1.3"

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

# No default: without the file, Terraform must stop.
variable "subnetctl_networks" {
  description = "From `subnetctl output shop --format module`."
  type        = any
}

locals {
  shop = var.subnetctl_networks["shop"]
}

module "vpc" {
  source = "./vpc"

  name                  = "shop"
  cidr                  = local.shop.cidr
  secondary_cidr_blocks = local.shop.further_cidrs
  azs                   = local.shop.zones

  public_subnets   = local.shop.subnet_cidrs.public
  private_subnets  = local.shop.subnet_cidrs.private
  database_subnets = local.shop.subnet_cidrs.database
  intra_subnets    = local.shop.subnet_cidrs.eks

  # The tags include the marker by which subnetctl finds a network or a subnet again.
  vpc_tags             = local.shop.network_tags
  public_subnet_tags   = local.shop.subnet_tags.public
  private_subnet_tags  = local.shop.subnet_tags.private
  database_subnet_tags = local.shop.subnet_tags.database
  intra_subnet_tags    = local.shop.subnet_tags.eks
}
