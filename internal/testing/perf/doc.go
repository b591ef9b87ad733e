// Package perf measures the gasket binary beside its baselines, and soaks it. Besides Report it has only benchmarks,
// which read /proc and so need Linux. docs/performance.md gives their methods and figures.
package perf
