# Sourced by the checks of an installation, which take a Python as their argument and work in an empty folder.
set -euo pipefail
python=$(realpath --no-symlinks "$1")
checkout=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
