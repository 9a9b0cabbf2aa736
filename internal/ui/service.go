package ui

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
)

// A service is one connection to the file's.
type service struct {
	*http.Transport
	version store.Version
}

// dial returns nil if the file has no service that answers.
func dial(ctx context.Context, path string) *service {
	socket, err := wire.SocketPath(path)
	if err != nil || wire.CheckFolder(socket) != nil {
		return nil
	}
	s := &service{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}}
	ctx, cancel := context.WithTimeout(ctx, 10*patience)
	defer cancel()
	var health struct{ Version store.Version }
	if status, reply, err := s.post(ctx, "/healthz", nil); err != nil || status != http.StatusOK || json.Unmarshal(reply, &health) != nil {
		s.CloseIdleConnections()
		return nil
	}
	s.version = health.Version
	return s
}

func (s *service) post(ctx context.Context, path string, body []byte) (status int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://ladle"+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	response, err := s.RoundTrip(request)
	if err != nil {
		return 0, nil, cmp.Or(ctx.Err(), fmt.Errorf("the file's service has gone: %w", err))
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

func (s *service) head() store.Version { return s.version }

func (s *service) call(ctx context.Context, route *ops.Route, request []byte) (status int, reply []byte, err error) {
	return s.post(ctx, "/v1/"+route.Name, request)
}

func (s *service) Close() error {
	s.CloseIdleConnections()
	return nil
}
