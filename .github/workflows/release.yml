name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-22.04, macos-latest, windows-latest]
        # Each compiles the command with other features, so they gain nothing from sharing a job.
        package: [wheel, installer]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: rustup update stable && rustup default stable
      - run: scripts/package ${{ matrix.package }}
      - name: Gather the wheel
        if: matrix.package == 'wheel'
        run: mkdir release && cp target/wheels/*.whl release
      - name: Gather the installer and the command
        if: matrix.package == 'installer'
        run: |
          mkdir release
          find target/release/bundle -maxdepth 2 \( -name '*.deb' -o -name '*.dmg' -o -name '*.exe' \) -exec cp {} release \;
          command=loopscope; [ "$RUNNER_OS" != Windows ] || command=loopscope.exe
          tar -czf "release/loopscope-$RUNNER_OS-$RUNNER_ARCH.tar.gz" LICENSE -C target/release "$command"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.package }}-${{ matrix.os }}
          path: release

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
