name: Release

on:
  push:
    tags: ['v[0-9]+.[0-9]+.[0-9]+']

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  test-on-kind:
    uses: ./.github/workflows/kind.yaml

  publish:
    needs: [test, test-on-kind]
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
      packages: write
    steps:
    - uses: actions/checkout@v5
      with:
        persist-credentials: false
    - name: Check that the tag, the crates and the chart agree
      run: |
        version=${GITHUB_REF_NAME#v}
        grep -Fx "version = \"$version\"" Cargo.toml
        grep -Fx "version: $version" charts/firesteel/Chart.yaml
        grep -Fx "appVersion: $version" charts/firesteel/Chart.yaml
        printf '%s\n' "VERSION=$version" "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"
    - name: Build the images, and an archive of the same programs
      run: |
        label=org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
        docker build -t "$REGISTRY/firesteel:$VERSION" --label "$label" .
        docker run --rm -i "$REGISTRY/firesteel:$VERSION" firesteel run /dev/stdin <examples/revenue.yaml
        docker build -t "$REGISTRY/firesteel-python:$VERSION" --label "$label" --target python .
        docker run --rm -i "$REGISTRY/firesteel-python:$VERSION" firesteel run /dev/stdin <examples/pyspark.yaml
        name=firesteel-$VERSION-x86_64-linux
        docker build --target binaries --output "$RUNNER_TEMP/$name" .
        cp LICENSE "$RUNNER_TEMP/$name"
        mkdir dist
        tar -czf "dist/$name.tar.gz" -C "$RUNNER_TEMP" "$name"
    - name: Package the chart, with those images as its defaults
      run: |
        yq -i '.image.repository = strenv(REGISTRY) + "/firesteel" | .image.tag = ""' charts/firesteel/values.yaml
        helm package charts/firesteel --destination dist
        cp crds/sparkjobs.yaml dist
        (cd dist && sha256sum -- * >"$RUNNER_TEMP/SHA256SUMS" && mv "$RUNNER_TEMP/SHA256SUMS" .)
    - name: Publish
      env:
        GH_TOKEN: ${{ github.token }}
      run: |
        docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
        helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
        docker push "$REGISTRY/firesteel:$VERSION"
        docker push "$REGISTRY/firesteel-python:$VERSION"
        helm push "dist/firesteel-$VERSION.tgz" "oci://$REGISTRY/charts"
        gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
