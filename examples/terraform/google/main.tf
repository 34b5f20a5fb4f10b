terraform {
  required_version = ">= 1.3"

  required_providers {
    google = {
      source  = "hashicorp/google"
      version = ">= 6.0"
    }
  }
}

provider "google" {
  project = "acme-prod"
  region  = "europe-west3"
}

# No default: without the file, an empty map would plan to destroy every subnetwork.
variable "subnetctl" {
  description = "Allocations by claim, from `subnetctl output shop 'shop-*' --format tfvars`."
  type = map(map(object({
    name             = string
    cidr             = string
    secondary_ranges = optional(map(string), {})
    tags             = map(string)
  })))
}

locals {
  network     = var.subnetctl["shop"]["default"]
  subnetworks = { for claim, zones in var.subnetctl : claim => zones["default"] if claim != "shop" }
}

# subnetctl reads the marker from the description. A new description would replace the resource,
# so the first one stays even if the claim is renamed.
resource "google_compute_network" "shop" {
  name                    = local.network.name
  description             = "hs-claim=${local.network.tags["hs-claim"]}"
  auto_create_subnetworks = false

  lifecycle {
    ignore_changes = [description]
  }
}

resource "google_compute_subnetwork" "shop" {
  for_each = local.subnetworks

  name          = each.value.name
  description   = "hs-claim=${each.value.tags["hs-claim"]}"
  network       = google_compute_network.shop.id
  ip_cidr_range = each.value.cidr

  dynamic "secondary_ip_range" {
    for_each = each.value.secondary_ranges

    content {
      range_name    = secondary_ip_range.key
      ip_cidr_range = secondary_ip_range.value
    }
  }

  lifecycle {
    ignore_changes = [description]
  }
}
