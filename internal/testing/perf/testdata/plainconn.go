package quickconn

import "net"

// Wrap takes the place of Linux's in BenchmarkShortcuts.
func Wrap(conn net.Conn) net.Conn { return conn }
