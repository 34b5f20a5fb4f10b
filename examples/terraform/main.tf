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

# No default: without the file, an empty map would plan to destroy every subnet.
variable "subnetctl" {
  description = "Allocations by claim and zone id, from `subnetctl output shop 'shop-*' --format tfvars`."
  type = map(map(object({
    name = string
    zone = optional(string)
    cidr = string
    tags = map(string)
  })))
}

locals {
  network = var.subnetctl["shop"]["default"]

  # A claim without zones is a further range, and one with zones is a tier.
  further_ranges = {
    for claim, zones in var.subnetctl : claim => zones["default"].cidr
    if claim != "shop" && contains(keys(zones), "default")
  }
  subnets = merge([
    for claim, zones in var.subnetctl : {
      for zone_id, subnet in zones : "${claim}/${zone_id}" => merge(subnet, { zone_id = zone_id })
      if zone_id != "default"
    }
  ]...)
}

# The tags include Name, and the marker by which subnetctl finds a network or a subnet again.
resource "aws_vpc" "shop" {
  cidr_block = local.network.cidr
  tags       = local.network.tags
}

resource "aws_vpc_ipv4_cidr_block_association" "shop" {
  for_each = local.further_ranges

  vpc_id     = aws_vpc.shop.id
  cidr_block = each.value
}

resource "aws_subnet" "shop" {
  for_each = local.subnets

  vpc_id               = aws_vpc.shop.id
  availability_zone_id = each.value.zone_id
  cidr_block           = each.value.cidr
  tags                 = each.value.tags

  # A tier may be carved from a further range.
  depends_on = [aws_vpc_ipv4_cidr_block_association.shop]
}

output "subnet_ids" {
  value = { for subnet in aws_subnet.shop : subnet.tags["Name"] => subnet.id }
}
