#!/bin/sh
# Writes the stack's secrets into their volumes. A secret that already exists is kept.
set -eu
cd /secrets

once() {
  [ -s "$1" ] || od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$1"
}

for secret in proofmill/seal-key postgres/password redis/password grafana/password garage/garage-rpc-secret \
  garage/garage-admin-token garage/garage-s3-secret; do
  once "$secret"
done
# The URLs are built from the passwords, and are written again at each start.
echo "postgres://proofmill:$(cat postgres/password)@postgres/proofmill" >proofmill/database-url
echo "redis://:$(cat redis/password)@redis" >proofmill/redis-url
cp garage/garage-s3-secret proofmill/
printf 'requirepass %s\nsave ""\n' "$(cat redis/password)" >redis/redis.conf
