# Copy to .github/workflows/. Paired timings on your own runner; set its label, its cell and its CuPy below.
name: Warpwatch pull request on a GPU

on: pull_request

permissions: {}

concurrency:
  group: warpwatch-gpu-${{ github.ref }}
  cancel-in-progress: true

env:
  WARPWATCH_PACKAGE: ${{ vars.WARPWATCH_PACKAGE }} # what pip installs: a wheel's address, or git+https://...@TAG

jobs:
  compare:
    # A fork can edit this line, so also require approval for outside contributors in the repository's settings.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux] # add the label of the runner with the GPU
    env:
      CELL: ${{ vars.WARPWATCH_GPU_CELL || 'cuda/sm_90' }}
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
        env:
          CUPY: cupy-cuda12x
        run: python -m pip install "${WARPWATCH_PACKAGE:?Set this repository variable.}" ${CUPY:+"$CUPY"}
      - name: Compare with the target branch
        run: warpwatch compare HEAD^1 HEAD --cell "$CELL" --skip-identical --markdown report/summary.md --junit report/junit.xml --html report/index.html
      - name: Write the summary
        if: ${{ !cancelled() && hashFiles('report/summary.md') != '' }}
        run: cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: warpwatch-gpu-report
          path: report
