# A nightly run on two self-hosted rig PCs, each with the project's environment on its PATH.
# One shard runs on each, and the merge gives the verdict.
name: Nightly feedback tests
on:
  schedule:
    - cron: "0 1 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency: rigs

jobs:
  play:
    strategy:
      fail-fast: false
      matrix:
        index: [1, 2]
    runs-on: [self-hosted, "bench-${{ matrix.index }}"]
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v4
      - run: >-
          pytest --hearing-aid=v2 --hearing-aid-rig=bench-${{ matrix.index }}
          --hearing-aid-shard=${{ matrix.index }}/2 --hearing-aid-results=shard/${{ matrix.index }}
          --junitxml=shard/${{ matrix.index }}.xml
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.index }}
          path: shard

  merge:
    needs: play
    if: always()
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shard
          merge-multiple: true
      - run: hearing-aid merge shard/1 shard/2 --out night
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: night
          path: night
