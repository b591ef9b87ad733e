package httpx

import (
	"net"
	"net/url"
	"strings"
	"testing"
)

func TestOnlyAMulticastNameGetsTheAdvice(t *testing.T) {
	for name, advised := range map[string]bool{
		"spark.local": true, "Spark-1F2E.LOCAL.": true,
		"engine.default.svc.cluster.local": false, "local": false, "gpu.localdomain": false, "gpu1": false,
	} {
		failure := &url.Error{Op: "Get", Err: &net.OpError{Op: "dial", Err: &net.DNSError{Name: name, IsNotFound: true}}}
		if got := ExplainLookup(failure).Error(); strings.Contains(got, "IP address") != advised || !strings.Contains(got, name) {
			t.Errorf("%s: %s", name, got)
		}
	}
}
