# A claim whose ranges show in the plan. The offer proposes them, and the claim reserves just those
# or refuses. Both must have the same arguments, which is all that this module sees to.
terraform {
  required_providers {
    subnetctl = {
      source = "terraform.local/subnetctl/subnetctl"
    }
  }
}

data "subnetctl_offer" "this" {
  name               = var.name
  pool               = var.pool
  extends            = var.extends
  account            = var.account
  region             = var.region
  prefix_length      = var.prefix_length
  hosts              = var.hosts
  cidrs              = var.cidrs
  within             = var.within
  zones              = var.zones
  subnets            = var.subnets
  ipv6               = var.ipv6
  ipv6_pool          = var.ipv6_pool
  ipv6_prefix_length = var.ipv6_prefix_length
  ipv6_cidr          = var.ipv6_cidr
  owner              = var.owner
  env                = var.env
  tier               = var.tier
  tags               = var.tags
  network_only_tags  = var.network_only_tags
  name_prefix        = var.name_prefix
  names              = var.names
  previously         = var.previously
  expires            = var.expires
  requested_by       = var.requested_by
}

resource "subnetctl_claim" "this" {
  offer = data.subnetctl_offer.this.token

  name               = var.name
  pool               = var.pool
  extends            = var.extends
  account            = var.account
  region             = var.region
  prefix_length      = var.prefix_length
  hosts              = var.hosts
  cidrs              = var.cidrs
  within             = var.within
  zones              = var.zones
  subnets            = var.subnets
  ipv6               = var.ipv6
  ipv6_pool          = var.ipv6_pool
  ipv6_prefix_length = var.ipv6_prefix_length
  ipv6_cidr          = var.ipv6_cidr
  owner              = var.owner
  env                = var.env
  tier               = var.tier
  tags               = var.tags
  network_only_tags  = var.network_only_tags
  name_prefix        = var.name_prefix
  names              = var.names
  previously         = var.previously
  expires            = var.expires
  requested_by       = var.requested_by
}
