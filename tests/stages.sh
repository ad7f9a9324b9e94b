# shellcheck shell=bash
# Times the stages of a script. When the script ends, it prints the stages that finished. A script that
# another calls adds its stages to the caller's table.

print_stages() {
  printf '\nseconds  stage\n%s\n%7d  in all\n' "$(cat "$PROOFMILL_TEST_STAGES")" "$SECONDS"
}

scratch=$(mktemp -d)
if [ -z "${PROOFMILL_TEST_STAGES:-}" ]; then
  export PROOFMILL_TEST_STAGES=$scratch/stages
  : >"$PROOFMILL_TEST_STAGES"
  trap 'print_stages; rm -rf "$scratch"' EXIT
else
  trap 'rm -rf "$scratch"' EXIT
fi

# stage NAME COMMAND...
stage() {
  local name=$1 started=$SECONDS
  shift
  echo "== $name"
  "$@"
  printf '%7d  %s\n' $((SECONDS - started)) "$name" >>"$PROOFMILL_TEST_STAGES"
}
