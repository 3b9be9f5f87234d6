// Package mtls makes the key with which the parts of one run of pdbg know
// each other over mutual TLS. Both ends hold the same self-signed certificate
// and accept no other, so a key of another run is worthless.
package mtls

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"time"
)

// ServerName is the name in the certificate, whatever the host is called.
const ServerName = "pdbg"

// Key is a certificate and its private key, in PEM. It is a secret: keep it off
// command lines and out of files that others can read.
type Key []byte

// New returns a key for one run.
func New() (Key, error) {
	// Every gRPC library takes P-256, and Go is quickest with it.
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: ServerName},
		DNSNames: []string{ServerName},
		// Clocks differ between nodes, and jobs run for weeks.
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true,
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	certificate, errCertificate := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	secret, errSecret := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(errCertificate, errSecret); err != nil {
		return nil, err
	}
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})...), nil
}

// TLS returns the configuration for either end.
func (k Key) TLS() (*tls.Config, error) {
	pair, err := tls.X509KeyPair(k, k)
	if err != nil {
		return nil, err
	}
	only := x509.NewCertPool()
	only.AddCert(pair.Leaf)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: only, ClientCAs: only, ServerName: ServerName,
		ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.CurveP256},
		ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	// All holders of the key take each other's session tickets, so only an
	// agent's first connection pays for signatures.
	config.SetSessionTicketKeys([][32]byte{sha256.Sum256(append([]byte("tickets\x00"), k...))})
	return config, nil
}
