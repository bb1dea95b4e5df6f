# Include from .gitlab-ci.yml, copy ci/history.sh, and add a pipeline schedule. Set the variable WARPWATCH_PACKAGE to
# what pip installs, and allow the job token to push (Settings, CI/CD, Job token permissions).

.warpwatch:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always
  variables:
    GIT_DEPTH: "0"
    GIT_SUBMODULE_STRATEGY: recursive
  before_script:
    - python -m pip install "${WARPWATCH_PACKAGE:?Set this CI/CD variable.}"
    - git fetch --quiet --prune "$CI_REPOSITORY_URL" '+refs/heads/warpwatch-history*:refs/remotes/origin/warpwatch-history*'
    - bash ci/history.sh restore warpwatch-store

warpwatch-measure:
  extends: .warpwatch
  stage: build
  timeout: 5h
  parallel:
    matrix:
      # One entry for each kind of runner. Together they must cover the matrix, or the night is not green.
      - CELLS: "*"
        RUNNER: gpu # its image needs the compilers and CuPy, or Docker for cells with an image
  tags: [$RUNNER]
  script:
    # The webhook is for the verdict alone.
    - env -u WARPWATCH_WEBHOOK warpwatch nightly --cell "$CELLS" --branch "$CI_COMMIT_SHA" --night "$CI_PIPELINE_ID" --budget 1h --store warpwatch-store -o report
  after_script:
    - bash ci/history.sh trim warpwatch-store
    - mv warpwatch-store tonight
  artifacts:
    when: always
    paths: [tonight]
    expire_in: 1 week

warpwatch-verdict:
  extends: .warpwatch
  stage: test
  resource_group: warpwatch-history
  script:
    - if [ -d tonight ]; then warpwatch store merge tonight --store warpwatch-store; fi
    - status=0
    - warpwatch nightly --collect --branch "$CI_COMMIT_SHA" --night "$CI_PIPELINE_ID" --store warpwatch-store -o public || status=$?
    - WARPWATCH_REMOTE="$CI_REPOSITORY_URL" bash ci/history.sh save warpwatch-store
    # The site's libraries come through npm. Without it, publish says so, and the site loads them from CDNs.
    - command -v npm || { apt-get update -qq && apt-get install -qq -y --no-install-recommends npm; } || true
    - warpwatch publish --store warpwatch-store -o public/history
    - exit "$status"
  artifacts:
    when: always
    paths: [public]
    reports:
      junit: public/junit.xml

# A job of its own, since only one that passes is deployed, and the site matters most on a red night.
pages:
  stage: deploy
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always
  dependencies: [warpwatch-verdict]
  script:
    - test -f public/index.html
  artifacts:
    paths: [public]
