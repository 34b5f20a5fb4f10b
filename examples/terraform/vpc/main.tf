# A stand-in for the module that you use. It has the inputs of terraform-aws-modules/vpc/aws, and
# like that module it builds each subnet under its index in a list, and names it itself.
terraform {
  required_providers {
    aws = {
      source = "hashicorp/aws"
    }
  }
}

resource "aws_vpc" "this" {
  cidr_block = var.cidr
  tags       = merge({ Name = var.name }, var.vpc_tags)
}

resource "aws_vpc_ipv4_cidr_block_association" "this" {
  count = length(var.secondary_cidr_blocks)

  vpc_id     = aws_vpc.this.id
  cidr_block = var.secondary_cidr_blocks[count.index]
}

resource "aws_subnet" "public" {
  count = length(var.public_subnets)

  vpc_id            = aws_vpc.this.id
  availability_zone = var.azs[count.index]
  cidr_block        = var.public_subnets[count.index]
  tags              = merge({ Name = "${var.name}-public-${var.azs[count.index]}" }, var.public_subnet_tags)

  depends_on = [aws_vpc_ipv4_cidr_block_association.this]
}

resource "aws_subnet" "private" {
  count = length(var.private_subnets)

  vpc_id            = aws_vpc.this.id
  availability_zone = var.azs[count.index]
  cidr_block        = var.private_subnets[count.index]
  tags              = merge({ Name = "${var.name}-private-${var.azs[count.index]}" }, var.private_subnet_tags)

  depends_on = [aws_vpc_ipv4_cidr_block_association.this]
}

resource "aws_subnet" "database" {
  count = length(var.database_subnets)

  vpc_id            = aws_vpc.this.id
  availability_zone = var.azs[count.index]
  cidr_block        = var.database_subnets[count.index]
  tags              = merge({ Name = "${var.name}-database-${var.azs[count.index]}" }, var.database_subnet_tags)

  depends_on = [aws_vpc_ipv4_cidr_block_association.this]
}

resource "aws_subnet" "intra" {
  count = length(var.intra_subnets)

  vpc_id            = aws_vpc.this.id
  availability_zone = var.azs[count.index]
  cidr_block        = var.intra_subnets[count.index]
  tags              = merge({ Name = "${var.name}-intra-${var.azs[count.index]}" }, var.intra_subnet_tags)

  depends_on = [aws_vpc_ipv4_cidr_block_association.this]
}

output "vpc_id" {
  value = aws_vpc.this.id
}
