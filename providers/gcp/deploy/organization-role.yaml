# gcloud iam roles create subnetctlOrganization --organization ORGANIZATION_ID --file organization-role.yaml
title: subnetctl organization
description: Finds projects and reads the organization's tag definitions. Grant it on the organization.
stage: GA
includedPermissions:
  - resourcemanager.folders.get
  - resourcemanager.folders.list
  - resourcemanager.organizations.get
  - resourcemanager.projects.list
  - resourcemanager.tagKeys.get
  - resourcemanager.tagValues.get
