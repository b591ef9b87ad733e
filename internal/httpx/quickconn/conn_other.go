//go:build !linux

package quickconn

import "net"

// Wrap returns conn: only Linux allows direct system calls.
func Wrap(conn net.Conn) net.Conn { return conn }
