# Untried: this workflow has not run on GitHub. It calls what .ci/run calls, less the CUDA build,
# whose environment does not fit beside the other on a hosted runner's disk.
name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/keel/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: ./dev test
      - run: ./dev examples
      - run: ./dev lint
