# GitHub sends no event for a pull request that has a merge conflict, not even when it closes.
# This removes the previews that are left that way, or by a run that failed.
name: subnetctl preview sweep

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write
  pull-requests: read

env:
  TF_INPUT: "false"

jobs:
  find:
    runs-on: ubuntu-latest
    environment: preview
    outputs:
      numbers: ${{ steps.find.outputs.numbers }}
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
      - id: find
        name: Find the leases without an open pull request
        env:
          GH_TOKEN: ${{ github.token }}
        # A matrix takes at most 256 jobs. The rest wait for the next sweep.
        run: |
          subnetctl lease list --json >leases.json
          open=$(gh pr list --state open --limit 1000 --json number)
          numbers=$(jq --compact-output --argjson open "$open" '
            [.leases[].lease | select(.name == "previews") | .holder
              | capture("^pr-(?<number>[1-9][0-9]*)$").number | tonumber]
            | unique - [$open[].number] | .[:256]' leases.json)
          echo "numbers=$numbers" >>"$GITHUB_OUTPUT"

  sweep:
    needs: find
    if: needs.find.outputs.numbers != '[]'
    strategy:
      fail-fast: false
      matrix:
        number: ${{ fromJSON(needs.find.outputs.numbers) }}
    # The preview workflow's group, so that a reopening waits for the sweep.
    concurrency:
      group: preview-${{ matrix.number }}
    runs-on: ubuntu-latest
    environment: preview
    env:
      HOLDER: pr-${{ matrix.number }}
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
      - id: sweep
        name: If it is still closed, destroy and only then release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          state=$(gh pr view "${HOLDER#pr-}" --json state --jq .state)
          if [[ $state == CLOSED || $state == MERGED ]]; then
            tofu init
            tofu workspace select -or-create "$HOLDER"
            tofu destroy -auto-approve -var 'subnetctl_networks={}'
            subnetctl lease release previews "$HOLDER" --audit-log audit.jsonl
          fi
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: audit-pr-${{ matrix.number }}-${{ github.run_attempt }}
          path: audit.jsonl
          if-no-files-found: ignore
