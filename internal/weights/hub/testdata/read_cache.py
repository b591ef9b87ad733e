"""Prints, through huggingface_hub and offline, a cached file and the revisions of its repository."""

import sys
from pathlib import Path

from huggingface_hub import hf_hub_download, scan_cache_dir, snapshot_download

repo, name = sys.argv[1:]
print(Path(hf_hub_download(repo, name, local_files_only=True)).read_text())
print(Path(snapshot_download(repo, allow_patterns="*.json", local_files_only=True)).name)
scan = scan_cache_dir()
assert not scan.warnings, scan.warnings
print(*(ref for cached in scan.repos for ref in cached.refs))
