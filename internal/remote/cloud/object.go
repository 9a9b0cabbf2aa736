package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/ladle/ladle/internal/remote"
)

var errPastEnd = errors.New("the range starts past the end")

// An object is something that a GET reads. It remembers what the first reply said of it, and holds the others to that.
type object struct {
	// get makes one try, with the value of a Range header. A status other than 200 or 206 is an error.
	get   func(ctx context.Context, byteRange string) (*http.Response, error)
	tries int

	// These are set by the first reply, and do not change after it.
	known   bool
	size    int64 // or -1 if the server does not say
	version string
	ranged  bool // the server gives ranges
}

// A span reads part of an object, and asks for the rest again when the connection breaks.
type span struct {
	*object
	at, end int64         // end is -1 for the end of the object
	body    io.ReadCloser // which is at the offset at, or nil
	backoff backoff
}

// parseContentRange reads "bytes FIRST-LAST/SIZE".
func parseContentRange(header string) (first, size int64, err error) {
	var last int64
	if _, err := fmt.Sscanf(header, "bytes %d-%d/%d", &first, &last, &size); err != nil || first < 0 || last < first || size <= last {
		return 0, 0, errors.New("the server's reply has a faulty Content-Range")
	}
	return first, size, nil
}

// connect makes one try to set the body.
func (s *span) connect(ctx context.Context) error {
	byteRange := fmt.Sprintf("bytes=%d-", s.at)
	if s.end >= 0 {
		byteRange += fmt.Sprint(s.end - 1)
	}
	reply, err := s.get(ctx, byteRange)
	if s.known && (errors.Is(err, errPastEnd) || errors.Is(err, fs.ErrNotExist)) {
		return remote.ErrChanged
	}
	if err != nil {
		return err
	}
	if err = s.accept(reply); err != nil {
		_ = reply.Body.Close()
		return err
	}
	s.body = reply.Body
	return nil
}

// accept checks that a reply is of the same object as the earlier ones, and moves its body to the span's offset.
func (s *span) accept(reply *http.Response) (err error) {
	first, size := int64(0), reply.ContentLength
	ranged := reply.StatusCode == http.StatusPartialContent
	if ranged {
		if first, size, err = parseContentRange(reply.Header.Get("Content-Range")); err != nil {
			return err
		}
	}
	version := cmp.Or(strings.TrimPrefix(reply.Header.Get("ETag"), "W/"), reply.Header.Get("Last-Modified"))
	switch {
	case !s.known:
		s.known, s.size, s.version, s.ranged = true, size, version, ranged
	case version != s.version || size != s.size:
		return remote.ErrChanged
	case version == "" && s.at > 0:
		return errors.New("the connection broke, and the server gives no ETag or date to show that the rest is of the same file")
	}
	if first > s.at {
		return errors.New("the server sent another range than was asked for")
	}
	// A server that gives no ranges starts again from the top.
	if _, err = io.CopyN(io.Discard, reply.Body, s.at-first); errors.Is(err, io.EOF) {
		return errPastEnd
	}
	return err
}

// read is as io.Reader's Read. It gives io.EOF at the end of the span or of the object.
func (s *span) read(ctx context.Context, p []byte) (int, error) {
	if s.end >= 0 {
		p = p[:min(int64(len(p)), s.end-s.at)]
	}
	for {
		if s.at == s.end || s.known && s.at == s.size {
			return 0, io.EOF
		}
		var n int
		var err error
		if s.body == nil {
			err = s.connect(ctx)
		} else if n, err = s.body.Read(p); err != nil {
			s.close()
		}
		s.at += int64(n)
		switch {
		case n > 0:
			s.backoff = backoff{}
			return n, nil
		case errors.Is(err, errPastEnd), err == io.EOF && s.size < 0: //nolint:errorlint // a wrapped EOF is a failure
			s.end = s.at
			continue
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a failure
			err = transient{error: errors.New("the reply ended early")}
		case err == nil:
			continue
		}
		s.backoff.tries = s.tries
		if err = s.backoff.wait(ctx, err); err != nil {
			return 0, err
		}
	}
}

// fill reads all of p, or gives io.ErrUnexpectedEOF.
func (s *span) fill(ctx context.Context, p []byte) error {
	for len(p) > 0 {
		n, err := s.read(ctx, p)
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			return io.ErrUnexpectedEOF
		}
		if err != nil {
			return err
		}
		p = p[n:]
	}
	return nil
}

func (s *span) close() {
	if s.body != nil {
		_ = s.body.Close()
		s.body = nil
	}
}
