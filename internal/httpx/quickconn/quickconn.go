// Package quickconn makes a token's read and write cheaper on Linux. An ordinary system call tells Go's
// scheduler that it may block, which wakes the runtime's monitor thread whenever the process was idle:
// between tokens, it nearly always is. Go's sockets never block, so the call can be made directly.
// That saves over a tenth of an agent turn's CPU time, as BenchmarkShortcuts in testing/perf shows.
package quickconn

import "net"

// Listener wraps each connection that inner accepts.
func Listener(inner net.Listener) net.Listener { return listener{inner} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return Wrap(conn), nil
}
