package cloud

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"
)

const (
	maxRedirects = 10
	maxIdle      = 64 // connections kept for each host
)

// A client sends requests. Its errors hold no URL, and are transient where the connection was at fault.
type client struct{ transport *http.Transport }

// newClient takes over a transport.
func newClient(t *http.Transport) client {
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: stallLimit}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, stallLimit}, nil
	}
	// With HTTP/1 each transfer has a connection of its own, so that a stall of one can be seen.
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(true)
	if t.TLSClientConfig != nil {
		t.TLSClientConfig.NextProtos = nil
	}
	t.DisableCompression = true
	t.MaxIdleConnsPerHost = maxIdle
	return client{t}
}

// A watchedConn fails when no byte has moved in either direction for some time.
type watchedConn struct {
	net.Conn
	limit time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit)) // which fails only if the read will
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.limit)) // which fails only if the write will
	return c.Conn.Write(p)
}

// Do sends a request, and follows the redirects of a read. Package http's own client would give the next host the
// Referer and the session token, would quote signed URLs in its errors, and would turn a redirected PUT into a GET.
func (c client) Do(req *http.Request) (*http.Response, error) {
	for range maxRedirects {
		reply, err := c.transport.RoundTrip(req)
		if err != nil {
			return nil, connectionError(err)
		}
		reply.Body = watchedBody{reply.Body}
		location := reply.Header.Get("Location")
		if location == "" || req.Method != http.MethodGet || !slices.Contains([]int{301, 302, 303, 307, 308}, reply.StatusCode) {
			return reply, nil
		}
		_ = reply.Body.Close()
		next, err := req.URL.Parse(location)
		switch {
		case err != nil || next.Scheme != "http" && next.Scheme != "https":
			return nil, errors.New("the server redirects to something that is not a web address")
		case next.Scheme == "http" && req.URL.Scheme == "https":
			return nil, errors.New("the server redirects from https to http, which is not encrypted")
		}
		req = redirected(req, next)
	}
	return nil, errors.New("the server redirects too many times")
}

// redirected returns the request for another URL. Only the same origin gets the headers that may hold a credential.
func redirected(req *http.Request, to *url.URL) *http.Request {
	next := req.Clone(req.Context())
	next.URL, next.Host = to, ""
	if !sameOrigin(req.URL, to) {
		for name := range next.Header {
			if name != "Range" && name != "User-Agent" && name != "Accept-Encoding" {
				delete(next.Header, name)
			}
		}
	}
	return next
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

// connectionError marks a failure as transient, unless the host has no address or cannot be trusted.
func connectionError(err error) error {
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	if isLookup && lookup.IsNotFound || errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)) {
		return err
	}
	return transient{error: err}
}

// A watchedBody marks its failures as transient.
type watchedBody struct{ io.ReadCloser }

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { // a wrapped EOF is a failure
		err = transient{error: errors.New("the connection broke: " + err.Error())}
	}
	return n, err
}
