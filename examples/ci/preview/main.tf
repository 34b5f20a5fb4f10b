terraform {
  # Each pull request has a workspace, and so a state of its own.
  backend "s3" {
    bucket       = "acme-net"
    key          = "preview.tfstate"
    region       = "eu-central-1"
    use_lockfile = true
  }

  required_version = ">= 1.10"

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

variable "subnetctl" {
  description = "One lease, from `subnetctl lease take previews HOLDER --format tfvars`."
  type = map(map(object({
    cidr = string
    tags = map(string)
  })))
}

resource "aws_vpc" "preview" {
  for_each = var.subnetctl

  cidr_block = each.value["default"].cidr
  tags       = each.value["default"].tags
}
