BENCHES += bench-verify

bench-verify: build
	scripts/test-deps python
	source scripts/lib.sh && "$$CACHE/python/bin/python" scripts/bench_verify.py bin/gasket
