# shellcheck shell=bash
# Lets a fresh clone use the target folder that another clone on this machine has already filled.

cache=${XDG_CACHE_HOME:-${HOME:-}/.cache}/proofmill

# Records that this clone uses the target folder. Cargo compares only the files' times, so it could mistake
# another clone's build for this clone's. Touching our crates' roots makes cargo rebuild our crates.
claim_target() {
  local target=${CARGO_TARGET_DIR:-$PWD/target}
  mkdir -p "$target"
  if [ -e "$target/last-clone" ] && [ "$(cat "$target/last-clone")" != "$PWD" ]; then
    find . -path ./target -prune -o \( -name lib.rs -o -name main.rs -o -name build.rs \) -exec touch {} +
  fi
  echo "$PWD" >"$target/last-clone"
  if mkdir -p "$cache" 2>/dev/null && [ -w "$cache" ]; then
    (cd "$target" && pwd -P) >"$cache/last-target" || true
  fi
}

# A clone with no target folder of its own takes the folder that the tests last used on this machine.
# If there is none, it builds in the cache, which outlasts the clone.
borrow_target() {
  if [ ! -d target ]; then
    # A stale incremental cache can crash the compiler, and a fresh clone gains little by one.
    export CARGO_INCREMENTAL=0
    if [ -z "${CARGO_TARGET_DIR:-}" ] && mkdir -p "$cache" 2>/dev/null && [ -w "$cache" ]; then
      CARGO_TARGET_DIR=$(cat "$cache/last-target" 2>/dev/null) || true
      [ -w "$CARGO_TARGET_DIR" ] || CARGO_TARGET_DIR=$cache/target
      export CARGO_TARGET_DIR
    fi
  fi
  claim_target
  echo "Building in ${CARGO_TARGET_DIR:-$PWD/target}."
}
