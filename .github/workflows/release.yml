# To release version 1.2.3, push the tag `release-1.2.3`.
#
# An image's digest is known only after its build, so the commit that was built cannot name it. This
# workflow adds one commit on top, with the digest in action-image.txt, and tags that `v1.2.3` and
# `v1`. No branch has the file, so no other version runs a stale image.
#
# After the first release, make the package public: runners pull it without logging in.
name: Release

on:
  push:
    tags: ['release-*']

permissions: {}

concurrency:
  group: release
  cancel-in-progress: false

jobs:
  version:
    name: check the version
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read # to check out
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Compare the tag with Cargo.toml
        run: |
          if ! grep --quiet --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#release-}\"" Cargo.toml; then
            echo "::error::The tag does not name the version in Cargo.toml."
            exit 1
          fi

  linux:
    name: image and binary for ${{ matrix.target }}
    needs: version
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read # to check out
      packages: write # to push the image
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build the image, and take the binary from it
        run: |
          docker build --tag blindgate --build-arg "BLINDGATE_ACTION=$GITHUB_REPOSITORY@v${GITHUB_REF_NAME#release-}" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" .
          docker run --rm blindgate sh -ec 'blindgate --version; git --version; docker compose version; docker buildx version'
          docker cp "$(docker create blindgate):/usr/local/bin/blindgate" .
          mkdir dist
          tar -czf "dist/blindgate-$TARGET.tar.gz" blindgate LICENSE-APACHE LICENSE-MIT
      - name: Push the image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#release-}-$TARGET
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker tag blindgate "$image"
          docker push "$image"
          docker image inspect --format '{{index .RepoDigests 0}}' "$image" | sed 's/.*@//' >"dist/$TARGET.digest"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  macos:
    name: binary for ${{ matrix.target }}
    needs: version
    strategy:
      matrix:
        target: [aarch64-apple-darwin, x86_64-apple-darwin]
    runs-on: macos-15
    timeout-minutes: 90
    permissions:
      contents: read # to check out
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build
        run: |
          rustup toolchain install 1.95 --profile minimal --target "$TARGET"
          export BLINDGATE_ACTION=$GITHUB_REPOSITORY@v${GITHUB_REF_NAME#release-}
          cargo +1.95 build --release --locked --package blindgate --target "$TARGET"
          mkdir dist
          tar -czf "dist/blindgate-$TARGET.tar.gz" LICENSE-APACHE LICENSE-MIT -C "target/$TARGET/release" blindgate
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  publish:
    name: pin the image and publish
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write # to push the tags and make the release
      packages: write # to push the image's index
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: dist
          merge-multiple: true
      - name: Join the two images
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          tag=$image:${GITHUB_REF_NAME#release-}
          mapfile -t parts < <(sed "s|^|$image@|" dist/*.digest)
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$tag" "${parts[@]}"
          digest=$(docker buildx imagetools inspect --format '{{json .Manifest}}' "$tag" | jq --exit-status --raw-output .digest)
          echo "$image@$digest" >action-image.txt
      - name: Tag the commit that pins the image, and release it
        run: |
          version=v${GITHUB_REF_NAME#release-}
          git add action-image.txt
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --message "Pin the image of $version"
          gh auth setup-git
          git push origin "HEAD:refs/tags/$version"
          (cd dist && sha256sum -- *.tar.gz >SHA256SUMS)
          options=(--verify-tag --generate-notes)
          [[ $version != *-* ]] || options+=(--prerelease)
          gh release create "$version" "${options[@]}" dist/*.tar.gz dist/SHA256SUMS action-image.txt
          # Last, and not for a pre-release: this is the tag that workflows follow.
          [[ $version == *-* ]] || git push --force origin "HEAD:refs/tags/${version%%.*}"
