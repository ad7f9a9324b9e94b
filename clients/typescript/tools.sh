# shellcheck shell=bash
# Finds, or installs from conda-forge, what builds the TypeScript package: tsc, esbuild, and a Rust with the
# target wasm32-unknown-unknown.

tools=$(realpath -m "${CARGO_TARGET_DIR:-target}")/tools

# from_conda_forge FOLDER PACKAGE...
from_conda_forge() {
  command -v micromamba >/dev/null || { echo "Install ${*:2}, or else micromamba." >&2 && return 1; }
  micromamba create -y -q -p "$tools/$1" -c conda-forge "${@:2}"
}

# The PATH's own Node stays first. conda-forge's bin/tsc works only in an activated environment.
find_typescript() {
  PATH=$PATH:$tools/node/lib/node_modules/typescript/bin:$tools/node/bin
  { command -v tsc && command -v esbuild; } >/dev/null || from_conda_forge node typescript=5.9 esbuild
}

find_biome() {
  PATH=$PATH:$tools/biome/bin
  [ -x "$tools/biome/bin/biome" ] || from_conda_forge biome biome=2.4
}

# Sets `rust_for_wasm` to the folder with the right cargo. With rustup, `rustup target add wasm32-unknown-unknown`
# makes that the usual one. conda-forge has the target only for Rust 1.96.
# shellcheck disable=SC2034
find_rust_for_wasm() {
  rust_for_wasm=$(dirname "$(command -v cargo)")
  [ ! -d "$(rustc --print target-libdir --target wasm32-unknown-unknown)" ] || return 0
  rust_for_wasm=$tools/wasm/bin
  [ -x "$rust_for_wasm/cargo" ] || from_conda_forge wasm rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0
}
