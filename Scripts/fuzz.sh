#!/usr/bin/env bash
# Usage: fuzz.sh SECONDS [TARGET...]
# Runs each fuzz target for that long under AddressSanitizer, and stops at the first finding. What a run has learnt
# stays in .build/fuzz/corpus for the next.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=$1
shift
build=.build/fuzz
if (($# == 0)); then
  mapfile -t targets < <(basename --suffix=.txt Tests/Fuzz/Corpus/*.txt)
else
  targets=("$@")
fi

# SwiftPM gives the compiler one flag for each sanitizer, and the compiler instruments for the last flag alone. So a
# further flag names both.
SALLYPORT_FUZZ=build swift build -c release --scratch-path "$build" --product Fuzzer \
  --sanitize=fuzzer --sanitize=address -Xswiftc -sanitize=fuzzer,address -Xswiftc -enable-testing

# In memory, since the store's target rewrites its files for every input.
TMPDIR=$(mktemp --directory --tmpdir=/dev/shm)
export TMPDIR
trap 'rm -r "$TMPDIR"' EXIT

for target in "${targets[@]}"; do
  corpus=$build/corpus/$target
  mkdir -p "$corpus"
  grep -nv '^#\|^$' "Tests/Fuzz/Corpus/$target.txt" | while IFS= read -r line; do
    printf '%b' "${line#*:}" >"$corpus/line-${line%%:*}"
  done

  echo "Fuzzing $target for $seconds s, with its log in $build/$target.log"
  if SALLYPORT_FUZZ=$target SWIFT_BACKTRACE=enable=no "$build/release/Fuzzer" "$corpus" -max_total_time="$seconds" \
    -max_len=2048 -timeout=60 -dict=Tests/Fuzz/words.dict -exact_artifact_path="$TMPDIR/finding" \
    2>"$build/$target.log"; then
    if ! grep 'DONE.* cov: ' "$build/$target.log"; then
      echo "libFuzzer had no coverage feedback, so its inputs were unguided. Check the build's sanitizer flags."
      exit 1
    fi
  else
    grep -v '^#[0-9]' "$build/$target.log" | tail -n 60
    echo "Add this line to Tests/Fuzz/Corpus/$target.txt, and 'swift test --filter FuzzTests' repeats the finding:"
    od --address-radix=n --format=x1 --output-duplicates "$TMPDIR/finding" | tr -d '\n' | sed 's/ /\\x/g; s/$/\n/'
    exit 1
  fi
done
