#!/usr/bin/env bash
# Makes a folder that measures the driver's calls and scaling from a sealed pack, on any x86-64-v3 machine.
#
#     bench/make_driver_bench.sh DIR      then, there or on another machine: DIR/run
set -euo pipefail
[ $# -eq 1 ] || { sed -n '2,4s/^# \?//p' "$0" >&2 && exit 2; }
mkdir -p "$1"
folder=$(realpath "$1")
cd "$(dirname "$0")/.."
include=$(sed -n 's/^MICROCUDA_CUDA_ROOT:[A-Z]*=//p' build/CMakeCache.txt)/include
recording=$(mktemp -d)
trap 'rm -r "$recording"' EXIT

# The latency program varies its PTX by the time of day, and a pack needs the same text on every run.
clang-22 -O2 tests/conformance/api/latency.c -o "$folder/latency" -Wl,--wrap=time \
    -x c <(echo 'long __wrap_time(long *unused) { return 0; }')
clang-22 -O2 -isystem "$include" bench/scale.c build/lib/libcuda.so.1 -o "$folder/scale" -Wl,-rpath,'$ORIGIN/lib'
install -D build/lib/libcuda.so.1 "$folder/lib/libcuda.so.1"
cp bench/scale.ptx "$folder"
MICROCUDA_RECORD=$recording "$folder/latency" build/lib/libcuda.so.1 >/dev/null
build/bin/microcuda pack build "$recording" bench/scale.ptx -o "$folder/lib/microcuda-pack" --target x86-64-v3

cat >"$folder/run" <<'END'
#!/usr/bin/env bash
cd "$(dirname "$0")"
echo "== calls: the system's libcuda.so.1" && ./latency libcuda.so.1
echo "== calls: MicroCUDA" && ./latency lib/libcuda.so.1
for threads in 1 "$(nproc)"; do
    echo "== scale: $threads threads" && LD_LIBRARY_PATH=lib MICROCUDA_THREADS=$threads ./scale
done
END
chmod +x "$folder/run"
