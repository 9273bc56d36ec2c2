#!/usr/bin/env bash
# Builds the binary and the samples for this machine's kind of system, and packs them into dist/.
set -euo pipefail
target=$(rustc --print host-tuple)
work=target/portable

case $target in
  # zig links against an old glibc's symbols, whatever this machine has.
  *-linux-gnu) cargo zigbuild --locked --release --target-dir $work --target "$target.2.17" ;;
  *-apple-darwin) MACOSX_DEPLOYMENT_TARGET=11.0 cargo build --locked --release --target-dir $work --target "$target" ;;
  *) echo "error: there are no packages for $target" >&2; exit 2 ;;
esac
binary=$work/$target/release/toolcell

rm -rf $work/samples dist/toolcell-*
for project in plugins/*/; do
  source=$project
  if [ -e "$project/Cargo.toml" ]; then
    source=target/guests/wasm32-wasip2/guest/$(basename "$project").wasm
  fi
  "$binary" build "$source" --plugins $work/samples/plugins
done

python scripts/package.py --binary "$binary" --plugins $work/samples/plugins --target "$target" --out dist
ls -l dist
