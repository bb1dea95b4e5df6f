# Copy to .github/workflows/. Needs no GPU: checks results in the emulator, and reads what this runner can compile.
name: Warpwatch pull request

on: pull_request

permissions: {}

concurrency:
  group: warpwatch-${{ github.ref }}
  cancel-in-progress: true

env:
  WARPWATCH_PACKAGE: ${{ vars.WARPWATCH_PACKAGE }} # what pip installs: a wheel's address, or git+https://...@TAG

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2 # the merge that GitHub makes, and its first parent: the target branch
          submodules: recursive
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install Warpwatch
        run: python -m pip install "${WARPWATCH_PACKAGE:?Set this repository variable.}"
      - name: Compare with the target branch
        run: warpwatch compare HEAD^1 HEAD --skip-identical --markdown report/summary.md --junit report/junit.xml --html report/index.html
      - name: Write the summary
        if: ${{ !cancelled() && hashFiles('report/summary.md') != '' }}
        run: cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: warpwatch-report
          path: report
