name: subnetctl preview

on:
  pull_request:
    types: [opened, reopened, synchronize, closed]

permissions:
  contents: read
  id-token: write

# One run at a time for a pull request, so that a reopening waits for the closing. Different pull
# requests need no turns: the ledger keeps their ranges apart.
concurrency:
  group: preview-${{ github.event.pull_request.number }}

env:
  HOLDER: pr-${{ github.event.pull_request.number }}
  TF_INPUT: "false"

jobs:
  preview:
    # A fork's pull request gets no credentials.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    environment: preview
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/subnetctl
        with:
          url: ${{ vars.SUBNETCTL_URL }}
          sha256: ${{ vars.SUBNETCTL_SHA256 }}
          role: ${{ vars.SUBNETCTL_PREVIEW_ROLE }}
          region: ${{ vars.AWS_REGION }}
      - uses: opentofu/setup-opentofu@v1
        with:
          tofu_wrapper: false
      - id: workspace
        run: |
          tofu init
          tofu workspace select -or-create "$HOLDER"
      - id: open
        name: Take or renew the lease, and build on it
        if: github.event.action != 'closed'
        run: |
          subnetctl lease take previews "$HOLDER" --format module \
            --audit-log audit.jsonl >lease.tfvars.json
          tofu apply -auto-approve -var-file lease.tfvars.json
      - id: close
        name: Destroy, and only then release
        if: github.event.action == 'closed'
        # Destroying goes by the state alone, so it works after the lease has run out too.
        run: |
          tofu destroy -auto-approve -var 'subnetctl_networks={}'
          subnetctl lease release previews "$HOLDER" --audit-log audit.jsonl
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: audit-${{ github.job }}-${{ github.run_attempt }}
          path: audit.jsonl
          if-no-files-found: ignore
