terraform {
  required_version = ">= 1.3"

  required_providers {
    azurerm = {
      source  = "hashicorp/azurerm"
      version = ">= 4.0"
    }
  }
}

provider "azurerm" {
  subscription_id = "5b3c2a10-0000-4000-8000-00000000a2e1"

  features {}
}

# No default: without the file, an empty map would plan to destroy every subnet.
variable "subnetctl" {
  description = "Allocations by claim, from `subnetctl output shop 'shop-*' --format tfvars`."
  type = map(map(object({
    name = string
    cidr = string
    tags = map(string)
  })))
}

locals {
  # The claims that make the address space. Every other claim is a subnet.
  ranges = ["shop", "shop-pod-range"]

  network = var.subnetctl["shop"]["default"]
  subnets = { for claim, zones in var.subnetctl : claim => zones["default"] if !contains(local.ranges, claim) }

  # A subnet cannot carry tags, so subnetctl reads its marker and owner from one tag of the network.
  subnet_tags = {
    for subnet in local.subnets : "hs-subnet-${subnet.name}" => join(";", [
      for key, value in subnet.tags : "${key}=${replace(replace(replace(value, "%", "%25"), ";", "%3B"), "=", "%3D")}"
    ])
  }
}

resource "azurerm_resource_group" "shop" {
  name     = "shop"
  location = "westeurope"
}

resource "azurerm_virtual_network" "shop" {
  name                = local.network.name
  resource_group_name = azurerm_resource_group.shop.name
  location            = azurerm_resource_group.shop.location
  address_space       = [for claim in local.ranges : var.subnetctl[claim]["default"].cidr]
  tags                = merge(local.network.tags, local.subnet_tags)
}

resource "azurerm_subnet" "shop" {
  for_each = local.subnets

  name                 = each.value.name
  resource_group_name  = azurerm_resource_group.shop.name
  virtual_network_name = azurerm_virtual_network.shop.name
  address_prefixes     = [each.value.cidr]
}
