name: subnetctl terraform

on: pull_request

permissions:
  contents: read
  id-token: write

jobs:
  gate:
    # A fork gets no cloud credentials.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    env:
      TERRAFORM_DIRECTORY: terraform
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # The role must also be able to read the state, and whatever Terraform refreshes.
      - uses: ./.github/actions/subnetctl
        with:
          url: ${{ vars.SUBNETCTL_URL }}
          sha256: ${{ vars.SUBNETCTL_SHA256 }}
          role: ${{ vars.SUBNETCTL_PLAN_ROLE }}
          region: ${{ vars.AWS_REGION }}
      - uses: opentofu/setup-opentofu@v1
        with:
          # The wrapper would copy the plan, with its secrets, into the step's outputs.
          tofu_wrapper: false
      # A plan holds secrets, so neither file is uploaded.
      - id: plan
        run: |
          tofu -chdir="$TERRAFORM_DIRECTORY" init -input=false
          tofu -chdir="$TERRAFORM_DIRECTORY" plan -input=false -lock=false -out tfplan
          tofu -chdir="$TERRAFORM_DIRECTORY" show -json tfplan >tfplan.json
      - id: gate
        run: |
          status=0
          subnetctl check --terraform-plan tfplan.json --format markdown >gate.md || status=$?
          cat gate.md
          cat gate.md >>"$GITHUB_STEP_SUMMARY"
          exit "$status"
