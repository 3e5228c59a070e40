name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.job }}
    runs-on: ${{ matrix.runner || 'ubuntu-latest' }}
    container: debian:12
    timeout-minutes: 90
    strategy:
      fail-fast: false
      # These machines have no GPU: the GPU backends are compiled, and the AMD one is emulated.
      matrix:
        include:
          - { job: cpu, command: scripts/test.sh cpu package }
          - { job: arm, command: scripts/test.sh arm package, runner: ubuntu-24.04-arm }
          - { job: nvidia, command: scripts/test.sh nvidia }
          - { job: amd, command: scripts/test.sh amd }
          - { job: emulator, command: scripts/test.sh sanitize emulator }
          - { job: python, command: scripts/test.sh python }
          - { job: lint, command: scripts/lint.sh }
    env:
      TRIOPS_CMAKE_ARGS: -DTRIOPS_WARNINGS_AS_ERRORS=ON -DCMAKE_CUDA_ARCHITECTURES=90 -DCMAKE_HIP_ARCHITECTURES=gfx942
      CCACHE_DIR: /ccache
    steps:
      - run: apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/cache@v4
        with:
          path: /ccache
          key: ccache-${{ matrix.job }}-${{ github.sha }}
          restore-keys: ccache-${{ matrix.job }}-
      - run: ${{ matrix.command }}
