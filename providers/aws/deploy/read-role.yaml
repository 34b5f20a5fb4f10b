AWSTemplateFormatVersion: "2010-09-09"
Description: The role that subnetctl reads an account with. Deploy it in one region of each account.

Parameters:
  CallerArns:
    Type: CommaDelimitedList
    Description: The roles that run subnetctl.
  RoleName:
    Type: String
    Default: subnetctl-read
  ExternalId:
    Type: String
    Default: ""
    NoEcho: true
    Description: The scope file's external_id, if it has one.
  AllowCreatorLookup:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: For auto-import by creator. Shows the caller all management events, not only those of networks.
  AllowTriage:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: For subnetctl triage. Shows the caller instances, load balancers, DNS zones and IAM roles.

Conditions:
  HasExternalId: !Not [!Equals [!Ref ExternalId, ""]]
  CreatorLookup: !Equals [!Ref AllowCreatorLookup, "true"]
  Triage: !Equals [!Ref AllowTriage, "true"]

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Ref RoleName
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              AWS: !Ref CallerArns
            Condition: !If
              - HasExternalId
              - StringEquals:
                  sts:ExternalId: !Ref ExternalId
              - !Ref AWS::NoValue
          # A caller's session tags and source identity pass on to this role. STS checks these
          # two actions without the external id, and neither lets anyone in by itself.
          - Effect: Allow
            Action: [sts:SetSourceIdentity, sts:TagSession]
            Principal:
              AWS: !Ref CallerArns
      Policies:
        - PolicyName: inventory
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # EC2's Describe actions cannot be narrowed to a resource.
              - Sid: Inventory
                Effect: Allow
                Action:
                  - ec2:DescribeAvailabilityZones
                  - ec2:DescribeRegions
                  - ec2:DescribeRouteTables
                  - ec2:DescribeSubnets
                  - ec2:DescribeTransitGatewayVpcAttachments
                  - ec2:DescribeVpcPeeringConnections
                  - ec2:DescribeVpcs
                Resource: "*"
              - Sid: LearnedRoutes
                Effect: Allow
                Action:
                  - ec2:DescribeTransitGatewayRouteTables
                  - ec2:DescribeTransitGateways
                  - ec2:GetManagedPrefixListEntries
                  - ec2:SearchTransitGatewayRoutes
                  - networkmanager:GetCoreNetwork
                  - networkmanager:GetNetworkRoutes
                Resource: "*"
              - Sid: IpamPools
                Effect: Allow
                Action:
                  - ec2:DescribeIpamPools
                  - ec2:GetIpamPoolCidrs
                Resource: "*"
              - Sid: DeepCheck
                Effect: Allow
                Action:
                  - ec2:DescribeNetworkInterfaces
                  - ec2:GetSubnetCidrReservations
                Resource: "*"

  CreatorLookupPolicy:
    Type: AWS::IAM::Policy
    Condition: CreatorLookup
    Properties:
      PolicyName: creator-lookup
      Roles: [!Ref Role]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudtrail:LookupEvents
            Resource: "*"

  TriagePolicy:
    Type: AWS::IAM::Policy
    Condition: Triage
    Properties:
      PolicyName: triage
      Roles: [!Ref Role]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - ec2:DescribeAddresses
              - ec2:DescribeEgressOnlyInternetGateways
              - ec2:DescribeInstances
              - ec2:DescribeInternetGateways
              - ec2:DescribeNatGateways
              - ec2:DescribeNetworkAcls
              - ec2:DescribeSecurityGroups
              - ec2:DescribeVpcEndpointConnections
              - ec2:DescribeVpcEndpointServiceConfigurations
              - ec2:DescribeVpcEndpoints
              - ec2:DescribeVpnGateways
              - elasticloadbalancing:DescribeLoadBalancers
              - elasticloadbalancing:DescribeTags
              - elasticloadbalancing:DescribeTargetGroups
              - iam:GetInstanceProfile
              - iam:ListAttachedRolePolicies
              - iam:ListInstanceProfilesForRole
              - iam:ListOpenIDConnectProviders
              - iam:ListOpenIDConnectProviderTags
              - iam:ListRolePolicies
              - iam:ListRoles
              - iam:ListRoleTags
              - route53:ListHostedZones
              - route53:ListTagsForResource
            Resource: "*"

Outputs:
  RoleArn:
    Value: !GetAtt Role.Arn
