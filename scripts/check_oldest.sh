#!/usr/bin/env bash
# Installs compogen with the lowest version of each dependency that pyproject.toml allows, and uses it.
source "$(dirname "$0")/in_scratch.sh"

"$python" - "$checkout/pyproject.toml" >oldest.txt <<'PYTHON'
import sys, tomllib
with open(sys.argv[1], "rb") as file:
    for requirement in tomllib.load(file)["project"]["dependencies"]:
        print(requirement.partition(",")[0].replace(">=", "=="))
PYTHON
unset PYTHONDONTWRITEBYTECODE  # only the modules that are used get compiled, and only once
"$python" -m venv venv
venv/bin/pip install --quiet --disable-pip-version-check --no-compile --constraint oldest.txt "$checkout"
for command in "" run score benchmark "data check"; do
    venv/bin/compogen $command --help >/dev/null
done
venv/bin/compogen run smoke --out out >/dev/null
test -s out/report.html
venv/bin/compogen score ceiling --labels 100 --max-items 200 >/dev/null
venv/bin/compogen leaderboard --out board >/dev/null
echo "ok: the lowest versions"
