# Prove every pull request. This runs other people's code, so it gets no secret and cannot write.
name: ship verify

on: pull_request

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
[% include "install.yml" %]
      # Install the project's toolchain here.
      - run: ship verify --no-grade
