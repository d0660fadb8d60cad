#!/usr/bin/env bash
# Builds the image without a Docker engine or a registry, and gets predictions from it with no network.
# Run it as root, with Debian's buildah, debootstrap and iproute2. `make image-check` does.
set -euo pipefail
cd "$(dirname "$0")/.."
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=vfs
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
buildah=(buildah --root "$work/storage" --runroot "$work/run")

# Forky is the first Debian with Python 3.14. Older debootstraps lack its script, which is the same as sid's.
debootstrap --variant=minbase --include=python3-venv,ca-certificates \
    forky "$work/base" "${DEBIAN_MIRROR:-http://deb.debian.org/debian}" sid
# The build must trust whatever this machine trusts, such as a company's proxy.
cp /etc/ssl/certs/ca-certificates.crt "$work/base/etc/ssl/certs/"
printf '[global]\ncert = /etc/ssl/certs/ca-certificates.crt\n' >"$work/base/etc/pip.conf"
base=$("${buildah[@]}" from scratch)
"${buildah[@]}" add --quiet "$base" "$work/base" /
"${buildah[@]}" config --env PATH=/usr/sbin:/usr/bin:/sbin:/bin "$base"
"${buildah[@]}" commit --quiet "$base" localhost/base

"${buildah[@]}" build --format docker --build-arg BASE=localhost/base --target serve --tag localhost/inkpaw .
container=$("${buildah[@]}" from localhost/inkpaw)
"${buildah[@]}" copy --quiet "$container" examples /examples

# A network namespace with only loopback shows that the backbones are baked in.
unshare --net bash -ec 'ip link set lo up; exec "$@"' - "${buildah[@]}" run "$container" -- python - <<'PYTHON'
import json, os, subprocess
from urllib.request import urlopen

assert os.getuid() != 0, "the image runs as root"
server = subprocess.Popen(["inkpaw", "serve"], stderr=subprocess.PIPE, text=True)
try:
    print(next(line for line in server.stderr if line.startswith("Listening")), end="")
    image = open("/examples/seven.png", "rb").read()
    digit, pet = (json.load(urlopen(f"http://127.0.0.1:8000/predict?model={name}", image)) for name in ("digits", "pets"))
    print(digit, pet, sep="\n")
    assert digit["label"] == "7" and pet["reason"] == "unfamiliar"
finally:
    server.terminate()
    server.wait()
PYTHON
echo "The image serves."
