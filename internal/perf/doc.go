// Package perf measures the gasket binary beside its baselines, and soaks it. It has only benchmarks,
// which read /proc and so need Linux. docs/performance.md gives their methods and figures.
package perf
