// Package direct takes a stream of tokens over HTTP/1.1 past the layers of net/http that cost the most for each token and
// for each open stream. net/http still writes and parses every header. BenchmarkShortcuts in testing/perf shows what this buys.
package direct
