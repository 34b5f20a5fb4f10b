# Each comes from the claim and not from the offer, so nothing is built before its range is reserved.
output "name" {
  value = subnetctl_claim.this.name
}

output "cidr" {
  value = subnetctl_claim.this.cidr
}

output "ipv6_cidr" {
  value = subnetctl_claim.this.ipv6_cidr
}

output "further_cidrs" {
  value = subnetctl_claim.this.further_cidrs
}

output "zones" {
  value = subnetctl_claim.this.zones
}

output "subnet_cidrs" {
  value = subnetctl_claim.this.subnet_cidrs
}

output "subnet_ipv6_cidrs" {
  value = subnetctl_claim.this.subnet_ipv6_cidrs
}

output "network_tags" {
  value = subnetctl_claim.this.network_tags
}

output "subnet_tags" {
  value = subnetctl_claim.this.subnet_tags
}

output "subnet_names" {
  value = subnetctl_claim.this.subnet_names
}

output "subnet_regions" {
  value = subnetctl_claim.this.subnet_regions
}

output "subnet_secondary_ranges" {
  value = subnetctl_claim.this.subnet_secondary_ranges
}
