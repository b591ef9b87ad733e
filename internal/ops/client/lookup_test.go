package client

import (
	"context"
	"net"
	"strings"
	"testing"
)

func TestLocalNameSaysToUseTheAddress(t *testing.T) {
	lookup := &net.OpError{Op: "dial", Err: &net.DNSError{Name: "spark.local", IsNotFound: true}}
	if err := new(Client).explain(t.Context(), lookup); err.Cause != Unreachable || !strings.Contains(err.Message, "IP address") {
		t.Error(err)
	}
}

func TestADialThatTimesOutIsNotBlamedOnTheTimeoutFlag(t *testing.T) {
	dial := &net.OpError{Op: "dial", Err: context.DeadlineExceeded}
	if err := new(Client).explain(t.Context(), dial); err.Cause != Unreachable {
		t.Error(err)
	}
}
