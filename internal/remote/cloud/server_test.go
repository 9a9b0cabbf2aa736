package cloud

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// TestMain keeps the user's own settings out, and leads every default address to a closed port on loopback.
func TestMain(m *testing.M) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); slices.Contains([]string{"AWS", "GS", "HF", "HUGGING"}, strings.Split(name, "_")[0]) {
			os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "HF_TOKEN_PATH": os.DevNull,
		"AWS_ACCESS_KEY_ID": "dummykey", "AWS_SECRET_ACCESS_KEY": "dummysecret",
		"AWS_ENDPOINT_URL": "http://127.0.0.1:1", "STORAGE_EMULATOR_HOST": "127.0.0.1:1", "HF_ENDPOINT": "http://127.0.0.1:1",
	} {
		os.Setenv(name, value)
	}
	firstPause, longestPause = time.Millisecond, 2*time.Millisecond
	m.Run()
}

// A server imitates the bucket "b", two keys to a page. It serves the objects to a plain GET too.
type server struct {
	*httptest.Server
	mu       sync.Mutex // guards the rest
	objects  map[string][]byte
	marks    map[string]string
	parts    map[string][]byte // of the one upload, by number, or nil
	requests []*http.Request
	served   int
	// fault, unless nil, may answer a request itself, or give it another writer.
	fault func(w http.ResponseWriter, r *http.Request) http.ResponseWriter
}

func newServer(t *testing.T, objects map[string]string) *server {
	s := &server{objects: map[string][]byte{}, marks: map[string]string{}}
	for key, content := range objects {
		s.objects[key] = []byte(content)
	}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	t.Setenv("AWS_ENDPOINT_URL", s.URL)
	t.Setenv("STORAGE_EMULATOR_HOST", s.URL)
	return s
}

func (s *server) with(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	// The reply is sent without the mutex, since the client may take its time to read it.
	reply := httptest.NewRecorder()
	s.with(func() {
		s.requests = append(s.requests, r)
		if s.fault != nil {
			w = s.fault(w, r)
		}
		if w != nil {
			s.answer(reply, r, body)
			s.served += reply.Body.Len()
		}
	})
	if w != nil {
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes())
	}
}

func (s *server) answer(w http.ResponseWriter, r *http.Request, body []byte) {
	key, query := strings.TrimPrefix(r.URL.Path, "/b/"), r.URL.Query()
	content, exists := s.objects[key]
	switch {
	case query.Has("list-type"):
		s.list(w, query)
	case query.Has("uploadId") && s.parts == nil:
		refuse(w, 404, "NoSuchUpload")
	case exists && (r.Header.Get("If-None-Match") == "*" || r.Header.Get("X-Goog-If-Generation-Match") == "0"):
		refuse(w, 412, "PreconditionFailed")
	case query.Has("uploads"):
		s.parts, s.marks[key] = map[string][]byte{}, r.Header.Get("X-Amz-Meta-"+markKey)
		fmt.Fprint(w, "<R><UploadId>1</UploadId></R>")
	case query.Has("partNumber"):
		s.parts[query.Get("partNumber")] = body
	case query.Has("uploadId") && r.Method == http.MethodDelete:
		s.parts = nil
	case query.Has("uploadId"):
		s.objects[key] = nil
		for i := range len(s.parts) {
			s.objects[key] = append(s.objects[key], s.parts[fmt.Sprint(i+1)]...)
		}
		s.parts = nil
		fmt.Fprint(w, "<R></R>")
	case r.Method == http.MethodPut:
		s.objects[key], s.marks[key] = body, r.Header.Get("X-Amz-Meta-"+markKey)
	case !exists:
		refuse(w, 404, "NoSuchKey")
	case r.Method == http.MethodDelete:
		delete(s.objects, key)
	default:
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE(content[:min(len(content), 100)])))
		w.Header().Set("X-Amz-Meta-"+markKey, s.marks[key])
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}

func (s *server) list(w io.Writer, query url.Values) {
	prefix, found := query.Get("prefix"), map[string]string{}
	for key, content := range s.objects {
		rest, ok := strings.CutPrefix(key, prefix)
		item := fmt.Sprintf("<Contents><Key>%s</Key><Size>%d</Size></Contents>", url.QueryEscape(key), len(content))
		if dir, _, below := strings.Cut(rest, "/"); below && query.Has("delimiter") {
			key = prefix + dir + "/"
			item = "<CommonPrefixes><Prefix>" + url.QueryEscape(key) + "</Prefix></CommonPrefixes>"
		}
		if ok && url.QueryEscape(key) > query.Get("continuation-token") {
			found[url.QueryEscape(key)] = item
		}
	}
	keys := slices.Sorted(maps.Keys(found))
	fmt.Fprintf(w, "<R><EncodingType>url</EncodingType><IsTruncated>%t</IsTruncated>", len(keys) > 2)
	for _, key := range keys[:min(len(keys), 2)] {
		fmt.Fprintf(w, "%s<NextContinuationToken>%s</NextContinuationToken>", found[key], key)
	}
	fmt.Fprint(w, "</R>")
}

// A cutWriter breaks the connection after some bytes of the body. With none, it sends no header either.
type cutWriter struct {
	http.ResponseWriter
	bytes int
}

func (c cutWriter) Write(p []byte) (int, error) {
	if c.bytes > 0 {
		n, err := c.ResponseWriter.Write(p[:min(len(p), c.bytes)])
		if n == len(p) {
			return n, err
		}
		c.ResponseWriter.(http.Flusher).Flush()
	}
	panic(http.ErrAbortHandler)
}

// unreliable answers 503 to one request in three, and cuts the long reply of another.
func (s *server) unreliable(w http.ResponseWriter, _ *http.Request) http.ResponseWriter {
	switch len(s.requests) % 3 {
	case 1:
		refuse(w, 503, "SlowDown")
		return nil
	case 2:
		return cutWriter{w, 100}
	}
	return w
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if message := fmt.Sprint(cmp.Or(err, io.EOF)); !strings.Contains(message, text) || strings.Contains(message, "secret") {
		t.Errorf("got %v, want %q and no secret", err, text)
	}
}
