#!/usr/bin/env bash
# Takes each of the guard's three rules out of the source in turn, and shows that the property test
# then fails. It edits the checkout while it runs, and puts each file back.
set -euo pipefail
cd "$(dirname "$0")/../.."

without() {
  local rule=$1 file=$2 edit=$3 original output
  original=$(cat "$file")
  trap 'printf "%s\n" "$original" >"$file"' EXIT
  sed -i "$edit" "$file"
  [ "$(cat "$file")" != "$original" ] || { echo "error: the edit for $rule no longer fits $file" >&2; exit 2; }
  output=$(cargo test --locked --test integration no_marker_gets_out 2>&1) || true
  echo "Without $rule:"
  grep -A1 'broke the promise' <<<"$output" | cut -c1-150 || { echo "error: the test did not notice" >&2; exit 1; }
  printf '%s\n' "$original" >"$file"
  trap - EXIT
}

without "the rule for changes" host/guard/checkpoint.rs 's/self.rules.asks_about_changes &&/false \&\&/'
without "the rule for reads" host/guard/checkpoint.rs 's/if from.is_sensitive {/if false {/'
without "the rule for leaks" host/guard/checkpoint.rs 's/if self.rules.asks_about_leaks {/if false {/'
