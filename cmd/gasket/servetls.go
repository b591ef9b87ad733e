package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"gasket/internal/codec/textfile"
)

// secure offers only HTTP/1, as the engines do: the limits and the drain count on one request at a time for a connection.
func (s *service) secure(listener net.Listener) net.Listener {
	if s.settings.Load().certificate == nil {
		return listener
	}
	return tls.NewListener(listener, &tls.Config{
		NextProtos:     []string{"http/1.1", "http/1.0"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.settings.Load().certificate, nil },
	})
}

func (f *accessFlags) scheme() string {
	if f.TLSCert != "" {
		return "https://"
	}
	return "http://"
}

// readCertificate returns nil if there is to be no TLS.
func (f *accessFlags) readCertificate() (*tls.Certificate, error) {
	switch {
	case f.TLSCert == "" && f.TLSKey == "":
		return nil, nil
	case f.TLSCert == "" || f.TLSKey == "":
		return nil, errors.New("--tls-cert and --tls-key go together; they may name the same file")
	}
	chain, err := textfile.Read(f.TLSCert)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert: %w", err)
	}
	key, err := textfile.Read(f.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-key: %w", err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert %s and --tls-key %s must be a certificate and its key, in PEM and with no password: %w", f.TLSCert, f.TLSKey, err)
	}
	return &pair, nil
}
