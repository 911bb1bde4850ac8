#!/bin/sh
# Builds deploy/Dockerfile with neither a daemon nor a registry, and has its worker serve a search.
# It must run as root, from the root of the checkout.
set -eu

work=$(mktemp -d)
started=""
buildah() { command buildah --root "$work/images" --runroot "$work/run" --storage-driver vfs "$@"; }
finish() {
    # shellcheck disable=SC2086
    [ -z "$started" ] || kill $started 2>/dev/null || true
    wait
    rm -rf "$work"
}
trap finish EXIT
export BUILDAH_ISOLATION=chroot

# The base gets this machine's package sources and certificates.
mmdebstrap --quiet --variant=apt --include=python3-dev,python3-venv,ca-certificates \
    --customize-hook='upload /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt' \
    bookworm "$work/base.tar"
base=$(buildah from scratch)
buildah add --quiet "$base" "$work/base.tar" /
buildah config --env PIP_CERT=/etc/ssl/certs/ca-certificates.crt "$base"
buildah commit --quiet --rm "$base" localhost/base
buildah build --quiet --build-arg BASE=localhost/base --file deploy/Dockerfile --tag gcnsched .

mkdir -m 777 "$work/socket"
redis-server --port 0 --unixsocket "$work/socket/redis" --unixsocketperm 777 --save "" \
    --dir "$work" >/dev/null &
started=$!
container=$(buildah from localhost/gcnsched)
inside() { buildah run --volume "$work/socket:/socket" --volume "$PWD/examples:/examples:ro" \
    --env GCNSCHED_REDIS=unix:///socket/redis --env XDG_CACHE_HOME=/tmp "$container" -- "$@"; }
inside sh -c 'gcnsched worker &
    timeout 120 gcnsched submit /examples/attention.ll --emit-schedules /socket/found
    status=$?; kill $!; wait; exit $status'
grep -q "^attention gfx942" "$work/socket/found"
echo "The image's worker has served a search."
