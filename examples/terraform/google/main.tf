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

# No default: without the file, Terraform must stop.
variable "subnetctl_networks" {
  description = "From `subnetctl output shop --format module`."
  type        = any
}

locals {
  shop = var.subnetctl_networks["shop"]
}

# subnetctl reads the marker from the description. A new description would replace the resource,
# so the first one stays even if the claim is renamed.
resource "google_compute_network" "shop" {
  name                    = "shop"
  description             = "hs-claim=${local.shop.network_tags["hs-claim"]}"
  auto_create_subnetworks = false

  lifecycle {
    ignore_changes = [description]
  }
}

resource "google_compute_subnetwork" "shop" {
  for_each = local.shop.subnet_cidrs

  name          = local.shop.subnet_names[each.key]
  region        = local.shop.subnet_regions[each.key]
  description   = "hs-claim=${local.shop.subnet_tags[each.key]["hs-claim"]}"
  network       = google_compute_network.shop.id
  ip_cidr_range = one(each.value)

  dynamic "secondary_ip_range" {
    for_each = try(local.shop.subnet_secondary_ranges[each.key], {})

    content {
      range_name    = secondary_ip_range.key
      ip_cidr_range = secondary_ip_range.value
    }
  }

  lifecycle {
    ignore_changes = [description]
  }
}
