package quickconn

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Wrap returns a connection that behaves as conn does. Anything but TCP is left as it is.
func Wrap(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	c := &quick{TCPConn: tcp}
	// These are read and write, less the kernel's checks for files.
	c.in.name, c.in.call, c.in.wait, c.in.attempt = "read", unix.SYS_RECVFROM, raw.Read, c.in.try
	c.out.name, c.out.call, c.out.wait, c.out.attempt = "write", unix.SYS_SENDTO, raw.Write, c.out.try
	return c
}

type quick struct {
	*net.TCPConn
	in, out direction
}

// direction holds the state of one call, so that a call allocates nothing.
type direction struct {
	sync.Mutex
	name string
	call uintptr
	// wait runs attempt until it is done, and sleeps in Go's poller in between.
	wait    func(attempt func(fd uintptr) bool) error
	attempt func(fd uintptr) bool

	buffer []byte
	n      int
	errno  syscall.Errno
}

func (d *direction) try(fd uintptr) (done bool) {
	for d.errno = syscall.EINTR; d.errno == syscall.EINTR; {
		n, _, errno := syscall.RawSyscall6(d.call, fd, uintptr(unsafe.Pointer(&d.buffer[0])), uintptr(len(d.buffer)), 0, 0, 0)
		d.n, d.errno = int(n), errno
	}
	return d.errno != syscall.EAGAIN
}

func (c *quick) transfer(d *direction, buffer []byte) (int, error) {
	d.buffer = buffer
	err := d.wait(d.attempt)
	d.buffer = nil
	switch {
	case err != nil:
		err = cmp.Or(errors.Unwrap(err), err)
	case d.errno != 0:
		err = os.NewSyscallError(d.name, d.errno)
	default:
		return d.n, nil
	}
	return 0, &net.OpError{Op: d.name, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

func (c *quick) Read(buffer []byte) (int, error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	c.in.Lock()
	defer c.in.Unlock()
	n, err := c.transfer(&c.in, buffer)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *quick) Write(data []byte) (written int, err error) {
	c.out.Lock()
	defer c.out.Unlock()
	for written < len(data) && err == nil {
		var n int
		n, err = c.transfer(&c.out, data[written:])
		written += n
	}
	return written, err
}
