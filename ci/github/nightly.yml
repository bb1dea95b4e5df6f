# Copy to .github/workflows/, with ci/history.sh. A job for each cell of the matrix, then one verdict and the site.
name: Warpwatch nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency: warpwatch-nightly

env:
  WARPWATCH_PACKAGE: ${{ vars.WARPWATCH_PACKAGE }} # what pip installs: a wheel's address, or git+https://...@TAG

jobs:
  cells:
    # Every night adds to one history, so it follows one branch.
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.list.outputs.matrix }}
    steps:
      - uses: actions/checkout@v6
        with:
          submodules: recursive
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install Warpwatch
        run: python -m pip install "${WARPWATCH_PACKAGE:?Set this repository variable.}"
      - name: List the cells
        id: list
        run: |
          matrix=$(warpwatch cells --json)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  measure:
    name: ${{ matrix.cell.name }}
    needs: cells
    strategy:
      fail-fast: false
      matrix:
        cell: ${{ fromJSON(needs.cells.outputs.matrix).cells }}
    # A cell with require = "device" goes to your own runner that has its architecture as a label.
    runs-on: ${{ matrix.cell.require == 'device' && fromJSON(format('["self-hosted", "{0}"]', matrix.cell.arch)) || 'ubuntu-latest' }}
    timeout-minutes: 300
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install Warpwatch
        env:
          CUPY: ${{ matrix.cell.require == 'device' && !matrix.cell.container && (matrix.cell.backend == 'rocm' && 'cupy-rocm-7-0' || 'cupy-cuda12x') || '' }}
        run: python -m pip install "${WARPWATCH_PACKAGE:?Set this repository variable.}" ${CUPY:+"$CUPY"}
      - name: Restore the history
        run: bash ci/history.sh restore warpwatch-store
      - name: Measure, confirm and bisect
        env:
          CELL: ${{ matrix.cell.name }}
        run: warpwatch nightly --cell "$CELL" --branch "$GITHUB_SHA" --night "$GITHUB_RUN_ID" --budget 1h --store warpwatch-store -o report
      - name: Keep only what is new
        if: always()
        run: bash ci/history.sh trim warpwatch-store
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: store-${{ matrix.cell.slug }}
          path: warpwatch-store
          overwrite: true
          retention-days: 7

  verdict:
    needs: [cells, measure]
    if: ${{ !cancelled() && needs.cells.result == 'success' }}
    runs-on: ubuntu-latest
    permissions:
      contents: write # to push the history's branch; this job builds and runs none of the project's code
    outputs:
      site: ${{ steps.site.outcome }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: true
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install Warpwatch
        run: python -m pip install "${WARPWATCH_PACKAGE:?Set this repository variable.}"
      - uses: actions/download-artifact@v7
        with:
          pattern: store-*
          path: tonight
          merge-multiple: true
      - name: Merge the stores
        id: merge
        run: |
          bash ci/history.sh restore warpwatch-store
          if [ -d tonight ]; then warpwatch store merge tonight --store warpwatch-store; fi
      - name: Conclude the night
        env:
          WARPWATCH_WEBHOOK: ${{ secrets.WARPWATCH_WEBHOOK }}
        run: warpwatch nightly --collect --branch "$GITHUB_SHA" --night "$GITHUB_RUN_ID" --store warpwatch-store -o public
      - name: Save the history
        if: ${{ !cancelled() && steps.merge.outcome == 'success' }}
        run: bash ci/history.sh save warpwatch-store
      - name: Write the summary and the site
        if: ${{ !cancelled() && steps.merge.outcome == 'success' }}
        run: |
          cat public/summary.md >> "$GITHUB_STEP_SUMMARY"
          warpwatch publish --store warpwatch-store -o public/history
      - uses: actions/upload-pages-artifact@v4
        id: site
        if: ${{ !cancelled() && hashFiles('public/index.html') != '' }}
        with:
          path: public

  deploy:
    needs: verdict
    if: ${{ !cancelled() && needs.verdict.outputs.site == 'success' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - uses: actions/deploy-pages@v4
        id: pages
