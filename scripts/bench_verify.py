"""Times gasket verify against hashlib on the same cached shards, and reports its peak memory."""

import hashlib
import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SHARDS = 8
SHARD_MIB = 256
ROUNDS = 5


def write_cache(cache: Path) -> list[Path]:
    """Writes a sharded model in the Hugging Face layout, and returns its shards."""
    repo = cache / "models--bench--shards"
    snapshot = repo / "snapshots" / ("0" * 40)
    snapshot.mkdir(parents=True)
    (repo / "blobs").mkdir()
    size = SHARD_MIB << 20
    weight_map = {f"layer.{n}": f"model-{n + 1:05}-of-{SHARDS:05}.safetensors" for n in range(SHARDS)}
    for tensor, name in weight_map.items():
        header = json.dumps({tensor: {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
        partial, block = repo / "partial", os.urandom(1 << 20)
        with partial.open("wb") as out:
            out.write(struct.pack("<Q", len(header)) + header)
            out.writelines([block] * SHARD_MIB)
            os.fsync(out.fileno())
        digest = sha256(partial)
        partial.rename(repo / "blobs" / digest)
        (snapshot / name).symlink_to(f"../../blobs/{digest}")
    (snapshot / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
    return [snapshot / name for name in weight_map.values()]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def time_hashlib(shards: list[Path]) -> tuple[float, float]:
    """Returns the seconds on the clock and of CPU."""
    start, cpu = time.perf_counter(), time.process_time()
    for shard in shards:
        sha256(shard)
    return time.perf_counter() - start, time.process_time() - cpu


def time_verify(gasket: str, cache: Path) -> tuple[float, float, float]:
    """Returns the seconds on the clock and of CPU, and the peak memory in MB."""
    start = time.perf_counter()
    with subprocess.Popen([gasket, "verify", "--json", cache], stdout=subprocess.PIPE) as process:
        assert process.stdout
        report = json.load(process.stdout)
        _, status, usage = os.wait4(process.pid, 0)
    elapsed = time.perf_counter() - start
    if status != 0 or report["models"][0]["files_matching_hash"] != SHARDS:
        sys.exit(f"gasket verify did not pass the shards: {report}")
    unit = 1 if sys.platform == "darwin" else 1024
    return elapsed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        shards = write_cache(Path(folder))
        rounds = [(*time_hashlib(shards), *time_verify(sys.argv[1], Path(folder))) for _ in range(ROUNDS)]
    theirs, their_cpu, ours, our_cpu, _ = (statistics.median(column) for column in zip(*rounds, strict=True))
    print(f"verify: {SHARDS} shards of {SHARD_MIB} MiB in the page cache, {os.cpu_count()} cores, median of {ROUNDS}")
    print(f"  hashlib, one by one  {theirs:5.2f} s, {their_cpu:.2f} s of CPU")
    print(f"  gasket verify        {ours:5.2f} s, {our_cpu:.2f} s of CPU")
    print(f"  {theirs / ours:.2f} times as fast (target: 1.5 on two cores)")
    print(f"  peak memory at most {max(peak for *_, peak in rounds):.0f} MB (target: under 100)")


if __name__ == "__main__":
    main()
