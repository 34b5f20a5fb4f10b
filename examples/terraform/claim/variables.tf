# The arguments of `subnetctl_claim`, with the same meanings.
variable "name" {
  type = string
}

variable "pool" {
  type = string
}

variable "extends" {
  type    = string
  default = null
}

variable "account" {
  type    = string
  default = null
}

variable "region" {
  type    = string
  default = null
}

variable "prefix_length" {
  type    = number
  default = null
}

variable "hosts" {
  type    = number
  default = null
}

variable "cidrs" {
  type    = list(string)
  default = null
}

variable "within" {
  type    = list(string)
  default = null
}

variable "zones" {
  type    = list(string)
  default = null
}

variable "subnets" {
  type    = any
  default = null
}

variable "ipv6" {
  type    = bool
  default = null
}

variable "ipv6_pool" {
  type    = string
  default = null
}

variable "ipv6_prefix_length" {
  type    = number
  default = null
}

variable "ipv6_cidr" {
  type    = string
  default = null
}

variable "owner" {
  type    = string
  default = null
}

variable "env" {
  type    = string
  default = null
}

variable "tier" {
  type    = string
  default = null
}

variable "tags" {
  type    = map(string)
  default = null
}

variable "network_only_tags" {
  type    = map(string)
  default = null
}

variable "name_prefix" {
  type    = string
  default = null
}

variable "names" {
  type    = list(string)
  default = null
}

variable "previously" {
  type    = any
  default = null
}

variable "expires" {
  type    = string
  default = null
}

variable "requested_by" {
  type    = string
  default = null
}
