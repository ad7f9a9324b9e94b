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

build_stand_ins() {
  have_image proofmill-test-base || build_base
  local name
  for name in postgres redis prometheus; do
    build -t "proofmill-test-$name" --target "$name" deploy/tests/images
  done
  find_garage
  build -t proofmill-test-garage -f deploy/tests/images/garage.Dockerfile "$(dirname "$(command -v garage)")"
}

# compile_images NAME CARGO_FLAGS: runs the product's Dockerfile, for NAME:cpu, NAME:gpu and NAME:lavapipe.
compile_images() {
  local builder target
  builder=proofmill-test-builder:$({ rustc -V; cat Cargo.lock; } | sha256sum | cut -c1-12)
  have_image "$builder" || { cargo fetch --locked --quiet && build_builder "$builder"; }
  for target in cpu gpu; do
    build -t "$1:$target" --target "$target" -f deploy/docker/Dockerfile \
      --build-arg "BUILD_IMAGE=$builder" --build-arg BASE_IMAGE=proofmill-test-base --build-arg "CARGO_FLAGS=$2" .
  done
  docker run --rm --network none "$1:cpu" prove sha256 --text a >/dev/null
  build -t "$1:lavapipe" --build-arg "GPU_IMAGE=$1:gpu" - <deploy/tests/images/lavapipe.Dockerfile
}

# Names the compiled images after their recipe: the compiler, and the files that say how to build.
compiled_name() {
  local recipe=(Cargo.lock .dockerignore deploy/docker/Dockerfile deploy/tests/images/lavapipe.Dockerfile)
  echo "proofmill-test-$({ rustc -V; cat "${recipe[@]}"; } | sha256sum | cut -c1-12)"
}

# The smallest debug build is enough to show that the Dockerfile compiles.
compile_if_the_recipe_changed() {
  have_image "$(compiled_name):lavapipe" || compile_images "$(compiled_name)" "--debug --no-default-features"
}

# Makes proofmill-test:cpu, :gpu and :lavapipe from the compiled images, with today's binary in place of theirs.
add_the_tests_binary() {
  local context target
  context=$(mktemp -d)
  strip -o "$context/proofmill" "${CARGO_TARGET_DIR:-target}/debug/proofmill"
  for target in cpu gpu lavapipe; do
    printf 'FROM %s\nCOPY proofmill /usr/local/bin/\n' "$(compiled_name):$target" >"$context/Dockerfile"
    build -t "proofmill-test:$target" "$context"
  done
  rm -r "$context"
}
