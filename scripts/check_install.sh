#!/usr/bin/env bash
# Installs compogen from a wheel and from a git URL, away from the checkout, and runs the smoke study with each.
# The given Python supplies the dependencies.
source "$(dirname "$0")/in_scratch.sh"

"$python" -m build --outdir dist "$checkout" >build.log 2>&1 || { cat build.log; exit 1; }
for source in dist/*.whl "git+file://$checkout"; do
    target=$(mktemp -d -p "$scratch")
    "$python" -m pip install --quiet --disable-pip-version-check --no-deps --target "$target" "$source"
    export PYTHONPATH=$target
    "$python" -c "import compogen, sys; assert compogen.__file__.startswith(sys.argv[1])" "$target"
    test -f "$target/compogen/py.typed"
    "$target/bin/compogen" run smoke --out "$target/out" >/dev/null
    test -s "$target/out/report.html"
    echo "ok: $source"
done
