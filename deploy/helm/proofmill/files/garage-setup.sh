#!/usr/bin/env bash
# Gives a new Garage its layout, the key AWS_ACCESS_KEY_ID and the bucket "proofmill". What already exists is kept.
# Garage's image has no shell, so this runs in proofmill's image, on Garage's network.
set -euo pipefail

# call METHOD ENDPOINT [JSON]: prints the reply of Garage's admin API, and fails unless its status is 200.
call() {
  local body=${3:-} reply
  exec 3<>/dev/tcp/127.0.0.1/3903 || return
  printf '%s /v2/%s HTTP/1.0\r\nHost: garage\r\nAuthorization: Bearer %s\r\nContent-Length: %s\r\n\r\n%s' \
    "$1" "$2" "$(</secrets/garage-admin-token)" "${#body}" "$body" >&3
  reply=$(cat <&3)
  echo "$reply"
  [[ $reply == HTTP/1.?\ 200* ]]
}

# The reply to a change can hold the secret key, so only a refusal is shown.
change() {
  local reply
  reply=$(call POST "$@") || { echo "Garage refused $1: $reply" >&2; return 1; }
}

until status=$(call GET GetClusterStatus 2>/dev/null); do
  [ "$SECONDS" -lt 120 ] || { echo "Garage has not answered for two minutes: $status" >&2; exit 1; }
  sleep 0.5
done

if [[ $status =~ \"layoutVersion\":\ *0 ]]; then
  [[ $status =~ \"id\":\ *\"([0-9a-f]{64})\" ]]
  # A capacity only weighs one node against others. It limits nothing.
  change UpdateClusterLayout '{"roles": [{"id": "'"${BASH_REMATCH[1]}"'", "zone": "one", "capacity": 1000000000000, "tags": []}]}'
  change ApplyClusterLayout '{"version": 1}'
fi

key='"accessKeyId": "'$AWS_ACCESS_KEY_ID'"'
call GET "GetKeyInfo?id=$AWS_ACCESS_KEY_ID" >/dev/null ||
  change ImportKey "{$key"', "name": "proofmill", "secretAccessKey": "'"$(</secrets/garage-s3-secret)"'"}'
call GET "GetBucketInfo?globalAlias=proofmill" >/dev/null || change CreateBucket '{"globalAlias": "proofmill"}'
[[ $(call GET "GetBucketInfo?globalAlias=proofmill") =~ \"id\":\ *\"([0-9a-f]{64})\" ]]
change AllowBucketKey "{$key"', "bucketId": "'"${BASH_REMATCH[1]}"'", "permissions": {"read": true, "write": true}}'
echo "Garage has the bucket proofmill."
