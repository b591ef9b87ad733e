package quickconn

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func pair(t *testing.T) (client, server net.Conn) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if client, err = net.Dial("tcp", inner.Addr().String()); err == nil {
		server, err = Listener(inner).Accept()
	}
	if err = errors.Join(err, inner.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return Wrap(client), server
}

func TestCarriesMoreThanTheSocketHolds(t *testing.T) {
	client, server := pair(t)
	sent := make([]byte, 8<<20)
	_, _ = rand.Read(sent)
	written := make(chan error, 1)
	go func() {
		_, err := client.Write(sent)
		written <- errors.Join(err, client.Close())
	}()
	got, err := io.ReadAll(server)
	if err = errors.Join(err, <-written); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d bytes, %v", len(got), err)
	}
}

func TestFailsAsTCPDoes(t *testing.T) {
	client, server := pair(t)
	if err := client.SetDeadline(time.Now().Add(10 * time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	_, readErr := client.Read(make([]byte, 1))
	_, writeErr := client.Write([]byte("a"))
	for _, err := range []error{readErr, writeErr} {
		if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("after the deadline: %v", err)
		}
	}

	time.AfterFunc(time.Millisecond, func() { _ = server.Close() })
	if _, err := server.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
	err := client.SetDeadline(time.Time{})
	for err == nil {
		_, err = client.Write([]byte("a"))
	}
	if !errors.As(err, new(*os.SyscallError)) {
		t.Errorf("to a closed peer: %v", err)
	}
}

func TestAllocatesNothing(t *testing.T) {
	client, server := pair(t)
	buffer := make([]byte, 1)
	if allocations := testing.AllocsPerRun(100, func() {
		_, _ = client.Write(buffer)
		_, _ = server.Read(buffer)
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
