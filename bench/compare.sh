#!/usr/bin/env bash
# Builds ringwood-bench with every peer and runs it with the arguments given:
#
#     bench/compare.sh commit /mnt/disk
#     bench/compare.sh data /mnt/disk --json
#
# Needs a C++ compiler, CMake and libclang. RocksDB comes prebuilt from conda-forge, through micromamba,
# unless ROCKSDB_LIB_DIR names a folder that holds librocksdb.so.
set -euo pipefail

# The release that the `rocksdb` crate's bindings are written for.
rocksdb_version=11.8
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

if [[ -z ${ROCKSDB_LIB_DIR:-} ]]; then
    prefix=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}/rocksdb-$rocksdb_version")
    if [[ ! -e $prefix/lib/librocksdb.so ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "error: install micromamba, or set ROCKSDB_LIB_DIR to a folder with RocksDB $rocksdb_version" >&2
            exit 2
        fi
        micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
            "rocksdb=$rocksdb_version" >&2
    fi
    export ROCKSDB_LIB_DIR=$prefix/lib
fi

exec cargo run --release --manifest-path "$root/bench/Cargo.toml" --features peers -- "$@"
