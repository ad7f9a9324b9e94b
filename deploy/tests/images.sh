# shellcheck shell=bash
# Builds the product's images on bases made from Debian's packages, so that nothing is pulled. Docker
# keeps each step, and repeats only what has changed.

build() {
  local log
  log=$(docker build --network host "$@" 2>&1) || { echo "$log" >&2; return 1; }
}

build_base() {
  need debootstrap debootstrap
  local root
  root=$(mktemp -d)
  chmod 755 "$root"
  debootstrap --variant=minbase bookworm "$root" >/dev/null
  tar -C "$root" --exclude=./var/cache/apt --exclude=./var/lib/apt/lists --exclude=./usr/share/{doc,locale,man} -c . |
    docker import - proofmill-test-base >/dev/null
  rm -rf --one-file-system "$root"
}

# This machine's toolchain and the crates that it has fetched, in place of the rust image and a registry.
build_builder() {
  local home=${CARGO_HOME:-$HOME/.cargo} container
  build -t proofmill-test-compiler --target compiler deploy/tests/images
  container=$(docker create proofmill-test-compiler true)
  tar -C "$(rustc --print sysroot)" --exclude='*.py' -c bin/cargo bin/rustc lib | docker cp - "$container:/usr/local"
  tar -C "$home" -c registry/index registry/cache | docker cp - "$container:/cargo"
  docker commit "$container" "$1" >/dev/null
  docker rm "$container" >/dev/null
}

build_images() {
  echo "Building the images."
  have_image proofmill-test-base || build_base
  local name builder
  for name in postgres redis prometheus; do
    build -t "proofmill-test-$name" --target "$name" deploy/tests/images
  done
  builder=proofmill-test-builder:$({ rustc -V; cat Cargo.lock; } | sha256sum | cut -c1-12)
  have_image "$builder" || { cargo fetch --locked --quiet && build_builder "$builder"; }
  # A debug build with ZKBoo alone is far quicker. With the variable empty, it is the real one.
  for name in cpu gpu; do
    build -t "proofmill-test:$name" --target "$name" -f deploy/docker/Dockerfile \
      --build-arg "BUILD_IMAGE=$builder" --build-arg BASE_IMAGE=proofmill-test-base \
      --build-arg "CARGO_FLAGS=${PROOFMILL_TEST_CARGO_FLAGS---debug --no-default-features --features gpu}" .
  done
  build -t proofmill-test:lavapipe -f deploy/tests/images/lavapipe.Dockerfile deploy/tests/images
}
