package httpx

import (
	"errors"
	"fmt"
	"net"
	"strings"
)

// ExplainLookup says what to do if err is a failed lookup of a name that only multicast DNS knows, and otherwise returns err.
// Browsers and ping find such a name, so the failure looks like gasket's.
func ExplainLookup(err error) error {
	failure, ok := errors.AsType[*net.DNSError](err)
	if !ok {
		return err
	}
	// A longer name, such as Kubernetes's engine.default.svc.cluster.local, is ordinary DNS.
	if _, domain, _ := strings.Cut(strings.TrimSuffix(failure.Name, "."), "."); !strings.EqualFold(domain, "local") {
		return err
	}
	return fmt.Errorf("cannot look up %s: gasket does not speak multicast DNS, so use the machine's IP address", failure.Name)
}
