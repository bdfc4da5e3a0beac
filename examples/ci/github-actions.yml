# Save as .github/workflows/models.yml, with models.json at the top of the repository. docs/ci.md explains it.
#
# It needs the secrets NPUC_REMOTE_TOKEN and NPUC_REMOTE_SECRET. A pull request from a fork gets neither, and so
# compiles everything itself.
name: Models
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
env:
  NPUC_WHEEL: tools/npuc-0.1.0-py3-none-linux_x86_64.whl # a path or a URL; the boards need the same build
  NPUC_CACHE_URL: https://cache.example.com/npuc

jobs:
  prebuild:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$NPUC_WHEEL"
      - name: Compile and judge the models
        run: >
          npuc prebuild models.json --shard "$SHARD/$SHARDS" --junit reports/models.xml -o reports/models.json
          --remote-cache "$NPUC_CACHE_URL" --remote-read-only="$READ_ONLY"
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
          READ_ONLY: ${{ github.event_name == 'pull_request' }}
          NPUC_REMOTE_TOKEN: ${{ secrets.NPUC_REMOTE_TOKEN }}
          NPUC_REMOTE_SECRET: ${{ secrets.NPUC_REMOTE_SECRET }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: reports-${{ matrix.shard }}
          path: reports

  # One folder with every model, to copy to the boards. The shards have filled the server, so nothing is compiled.
  collect:
    needs: prebuild
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$NPUC_WHEEL"
      - run: npuc prebuild models.json --remote-cache "$NPUC_CACHE_URL"
        env:
          NPUC_REMOTE_TOKEN: ${{ secrets.NPUC_REMOTE_TOKEN }}
          NPUC_REMOTE_SECRET: ${{ secrets.NPUC_REMOTE_SECRET }}
      - uses: actions/upload-artifact@v4
        with:
          name: npuc-cache
          path: npuc-cache
