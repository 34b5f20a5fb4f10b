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

# No default: without the file, Terraform must stop.
variable "subnetctl_networks" {
  description = "From `subnetctl output shop --format module`."
  type        = any
}

locals {
  shop = var.subnetctl_networks["shop"]

  # A subnet cannot carry tags, so subnetctl reads its marker and owner from one tag of the network.
  subnet_tags = {
    for subnet, tags in local.shop.subnet_tags : "hs-subnet-${local.shop.subnet_names[subnet]}" => join(";", [
      for key, value in tags : "${key}=${replace(replace(replace(value, "%", "%25"), ";", "%3B"), "=", "%3D")}"
    ])
  }
}

resource "azurerm_resource_group" "shop" {
  name     = "shop"
  location = "westeurope"
}

resource "azurerm_virtual_network" "shop" {
  name                = "shop"
  resource_group_name = azurerm_resource_group.shop.name
  location            = azurerm_resource_group.shop.location
  address_space       = concat([local.shop.cidr], local.shop.further_cidrs)
  tags                = merge(local.shop.network_tags, local.subnet_tags)
}

resource "azurerm_subnet" "shop" {
  for_each = local.shop.subnet_cidrs

  name                 = local.shop.subnet_names[each.key]
  resource_group_name  = azurerm_resource_group.shop.name
  virtual_network_name = azurerm_virtual_network.shop.name
  address_prefixes     = each.value
}
