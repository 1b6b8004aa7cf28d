name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  PLUGIN: ${{ vars.KREW_PLUGIN_NAME || 'lease' }}
  RUSTUP_TOOLCHAIN: "1.95.0"

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04, emulator: qemu-aarch64-static }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      EMULATOR: ${{ matrix.emulator }}
      # Without this the binary needs the Visual C++ runtime to be installed.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v3
      - name: Build the static binary
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes qemu-user-static
          binary=$(cross/build "$TARGET")
          krew/package --target "$TARGET" --binary "$binary" dist
      - name: Build natively
        if: runner.os != 'Linux'
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET" --no-self-update
          krew/package --target "$TARGET" dist
      - name: Run the packaged binary, and check its version against the tag
        run: |
          mkdir unpacked
          tar -xzf dist/*.tar.gz -C unpacked
          version=$(${EMULATOR:+"$EMULATOR"} unpacked/kubectl-lease version)
          if [[ $GITHUB_REF_TYPE == tag && $version != "kubectl-lease $GITHUB_REF_NAME" ]]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but the binary is $version"
            exit 1
          fi
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist/*.tar.gz
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - name: Write the manifest
        run: |
          home=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          krew/package --name "$PLUGIN" --homepage "$home" --base-url "$home/releases/download/$GITHUB_REF_NAME" dist
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes --prerelease="$PRERELEASE"

  image:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: "*-linux-musl"
          path: dist
          merge-multiple: true
      - name: Build the image from the released binaries, and run it
        run: |
          for arch in amd64 arm64; do
            mkdir -p "$RUNNER_TEMP/binaries/$arch"
            tar -xzf dist/*_linux_"$arch".tar.gz -C "$RUNNER_TEMP/binaries/$arch"
          done
          docker buildx create --use
          docker buildx build --build-context "build=$RUNNER_TEMP/binaries" --tag kubectl-lease --load .
          docker run --rm --read-only kubectl-lease version
      - name: Publish it
        if: github.event_name == 'push'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx build --build-context "build=$RUNNER_TEMP/binaries" --platform linux/amd64,linux/arm64 \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --tag "ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME" --push .

  own-index:
    if: ${{ !contains(github.ref_name, '-') }}
    needs: publish
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ github.event.repository.default_branch }}
      - name: Commit the manifest
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release download "$GITHUB_REF_NAME" --pattern "$PLUGIN.yaml" --dir plugins --clobber
          git add "plugins/$PLUGIN.yaml"
          git diff --cached --quiet && exit
          git config user.name "$GITHUB_ACTOR"
          git config user.email "$GITHUB_ACTOR_ID+$GITHUB_ACTOR@users.noreply.github.com"
          git commit --message "List $GITHUB_REF_NAME in the krew index"
          git push

  central-index:
    if: vars.KREW_CENTRAL_INDEX == 'true' && !contains(github.ref_name, '-')
    needs: publish
    runs-on: ubuntu-24.04
    steps:
      - name: Fetch the manifest
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release download "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --pattern "$PLUGIN.yaml"
      - uses: rajatjindal/krew-release-bot@v0.0.50
        with:
          krew_template_file: ${{ env.PLUGIN }}.yaml
