# shellcheck shell=bash
# Finds, or installs, the programs and images that the tests use.

# Installs Debian packages, if that can be done without asking for a password.
install_packages() {
  local as_root=(env)
  [ "$(id -u)" = 0 ] || as_root=(sudo -n env)
  command -v apt-get >/dev/null && "${as_root[@]}" true 2>/dev/null || return 1
  echo "Installing $*."
  "${as_root[@]}" apt-get update -qq >/dev/null || true
  "${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# Debian puts nginx and PgBouncer here.
PATH=$PATH:/usr/sbin

# need PROGRAM PACKAGE
need() {
  command -v "$1" >/dev/null || install_packages "$2"
}

find_programs() {
  local folders=(/usr/lib/postgresql/*/bin)
  command -v initdb >/dev/null || [ -x "${folders[0]}/initdb" ] || install_packages postgresql || return 1
  need redis-server redis-server
}

have_image() {
  docker image inspect "$1" >/dev/null 2>&1
}

# Builds one image with PostgreSQL and Redis from Debian's packages, for a machine that cannot pull
# images.
build_image() {
  [ "$(id -u)" = 0 ] && need debootstrap debootstrap || return 1
  echo "Building the image $1 from Debian's packages."
  local root status=0
  root=$(mktemp -d)
  chmod 755 "$root"
  debootstrap --variant=minbase --include=postgresql-15,redis-server bookworm "$root" >/dev/null &&
    tar -C "$root" --exclude=./var/cache/apt --exclude=./usr/share/doc -c . |
    docker import - "$1" >/dev/null || status=1
  rm -rf --one-file-system "$root"
  return "$status"
}

find_images() {
  local built=proofmill-test-servers:bookworm postgres=postgres:15 redis=redis:7 image
  for image in $postgres $redis; do
    if ! have_image "$image" && { have_image $built || ! timeout 120 docker pull -q "$image" >/dev/null 2>&1; }; then
      have_image $built || build_image $built || return 1
      postgres=$built redis=$built
      break
    fi
  done
  export PROOFMILL_TEST_POSTGRES_IMAGE=$postgres PROOFMILL_TEST_REDIS_IMAGE=$redis
}

image_suits_this_machine() {
  local ours theirs
  ours=$(getconf GNU_LIBC_VERSION 2>/dev/null) &&
    theirs=$(docker run --rm --network none --entrypoint getconf "$1" GNU_LIBC_VERSION) &&
    printf '%s\n' "$ours" "$theirs" | sort -C -V
}

# Finds a Python with py_ecc, for the independent Groth16 verifier that comes with the public data.
find_python() {
  local folder=${CARGO_TARGET_DIR:-$PWD/target}/python
  export PROOFMILL_TEST_PYTHON=$folder/bin/python
  "$PROOFMILL_TEST_PYTHON" -c "import py_ecc" 2>/dev/null && return
  python3 -m venv --clear "$folder" || { install_packages python3-venv && python3 -m venv --clear "$folder"; }
  "$PROOFMILL_TEST_PYTHON" -m pip install --quiet --disable-pip-version-check "py_ecc==8.*"
}

# Finds Mesa's software adapter, for the GPU tests.
find_lavapipe() {
  compgen -G "/usr/share/vulkan/icd.d/lvp_icd*" >/dev/null || install_packages mesa-vulkan-drivers libvulkan1
}

# Finds Valkey, which Debian 12 does not have.
find_valkey() {
  local folder=${CARGO_TARGET_DIR:-$PWD/target}/tools/valkey
  PATH=$PATH:$folder/bin
  command -v valkey-server >/dev/null ||
    { command -v micromamba >/dev/null && micromamba create -y -q -p "$folder" -c conda-forge valkey-server; }
}

# Finds Garage, an S3 server.
find_garage() {
  local folder=${CARGO_TARGET_DIR:-$PWD/target}/tools/garage
  PATH=$PATH:$folder/bin
  command -v garage >/dev/null ||
    { command -v micromamba >/dev/null && micromamba create -y -q -p "$folder" -c conda-forge "garage=2"; }
}

# Finds cargo-deny. Prefers conda-forge's build if micromamba is present, because compiling takes
# minutes.
find_cargo_deny() {
  local tools=${CARGO_TARGET_DIR:-$PWD/target}/tools
  PATH=$PATH:$tools/conda/bin:$tools/bin
  command -v cargo-deny >/dev/null && return
  echo "Installing cargo-deny."
  { command -v micromamba >/dev/null && micromamba create -y -q -p "$tools/conda" -c conda-forge "cargo-deny=0.19"; } ||
    cargo install --locked --debug --root "$tools" cargo-deny --version "^0.19"
}
