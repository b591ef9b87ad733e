package quickconn

import "net"

// Wrap takes the place of Linux's in BenchmarkQuickconn.
func Wrap(conn net.Conn) net.Conn { return conn }
