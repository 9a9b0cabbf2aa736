package cloud

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ladle/ladle/internal/remote"
)

func readAll(files *remote.Files, location string) ([]byte, error) {
	r, release, err := files.Open(location)
	if err != nil {
		return nil, err
	}
	defer release()
	return io.ReadAll(r)
}

func openRanges(t *testing.T, location string) *io.SectionReader {
	r, release, err := remote.NewFiles(t.Context()).Open(location)
	t.Cleanup(must(release, err))
	return r.(*io.SectionReader)
}

func TestReadsResume(t *testing.T) {
	for _, size := range []int{0, 1, minBlock, minBlock + 1, 3 << 20} {
		data := noise(size)
		s := newServer(t, map[string]string{"k": string(data)})
		s.fault = func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
			if r.URL.Query().Has("whole") {
				r.Header.Del("Range")
			}
			return s.unreliable(w, r)
		}
		for _, location := range []string{"s3://b/k", "gs://b/k", s.URL + "/b/k?sig=secret", s.URL + "/b/k?whole"} {
			if got, err := readAll(remote.NewFiles(t.Context()), location); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%s gives %d bytes of %d, and %v", location, len(got), size, err)
			}
		}
	}
}

func TestAFileThatChangesFails(t *testing.T) {
	s := newServer(t, nil)
	for _, location := range []string{"s3://b/k", s.URL + "/b/k"} {
		for _, next := range [][]byte{make([]byte, 1<<20), noise(1<<20 + 1), noise(10), nil} {
			s.with(func() { s.objects["k"] = noise(1 << 20) })
			r := openRanges(t, location)
			s.with(func() {
				if s.objects["k"] = next; next == nil {
					delete(s.objects, "k")
				}
			})
			if _, err := io.ReadAll(r); !errors.Is(err, remote.ErrChanged) {
				t.Errorf("%s, now of %d bytes, gives %v", location, len(next), err)
			}
		}
		files := remote.NewFiles(t.Context())
		for content, want := range []error{nil, remote.ErrChanged} {
			s.with(func() { s.objects["k"] = []byte{byte(content)} })
			if _, err := readAll(files, location); !errors.Is(err, want) {
				t.Errorf("opening it gives %v, want %v", err, want)
			}
		}
	}
}

func TestAServerWithoutVersionsIsReadInOneReply(t *testing.T) {
	data := noise(1 << 20)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = w.Write(data); r.URL.Path == "/cut" {
			panic(http.ErrAbortHandler)
		}
	}))
	defer web.Close()
	if got, err := readAll(remote.NewFiles(t.Context()), web.URL); err != nil || !bytes.Equal(got, data) {
		t.Errorf("got %d bytes, and %v", len(got), err)
	}
	_, err := readAll(remote.NewFiles(t.Context()), web.URL+"/cut")
	wantError(t, err, "no ETag or date")
}

func TestRangesFetchLittleMoreThanIsRead(t *testing.T) {
	const size, column, page = 72 << 20, 2 << 20, 256 << 10
	data := noise(size)
	s := newServer(t, nil)
	s.objects["k"] = data
	check := func(r io.ReaderAt, at, n int) {
		got := make([]byte, n)
		if _, err := r.ReadAt(got, int64(at)); err != nil || !bytes.Equal(got, data[at:at+n]) {
			t.Fatalf("%d bytes at %d differ, or %v", n, at, err)
		}
	}
	limit := func(what string, bytes, requests int) {
		s.with(func() {
			if s.served > bytes || len(s.requests) > requests {
				t.Errorf("%s took %d bytes in %d requests", what, s.served, len(s.requests))
			}
			s.served, s.requests = 0, nil
		})
	}
	r := openRanges(t, "s3://b/k")
	for at := 0; at < column; at += page {
		for _, start := range []int{5 * column, 20 * column} {
			check(r, start+at, 256)
			check(r, start+at+30, page-30)
		}
	}
	limit("two columns", 3*column+4*minBlock, 20)

	r = openRanges(t, "s3://b/k")
	for at := 0; at < size; at += 4096 {
		check(r, at, 4096)
	}
	limit("the whole", size, 30)

	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		check(r, random.IntN(size-1<<20), 1+random.IntN(1<<random.IntN(20)))
	}
	if n, err := r.ReadAt(make([]byte, 10), size-3); n != 3 || !errors.Is(err, io.EOF) {
		t.Errorf("the end gives %d, %v", n, err)
	}
}

func TestARedirectPassesOnNoSecret(t *testing.T) {
	t.Setenv("AWS_SESSION_TOKEN", "secret")
	other := newServer(t, map[string]string{"k": "content"})
	var target atomic.Value
	redirect := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", target.Load().(string))
		w.WriteHeader(http.StatusFound)
	})
	plain, secure := httptest.NewServer(redirect), httptest.NewTLSServer(redirect)
	defer plain.Close()
	defer secure.Close()
	t.Setenv("AWS_ENDPOINT_URL", plain.URL)
	signed := strings.Replace(plain.URL, "//", "//me:secret@", 1) + "/k?sig=secret"

	target.Store(other.URL + "/b/k")
	for _, location := range []string{signed, "s3://b/k"} {
		if got, err := readAll(remote.NewFiles(t.Context()), location); string(got) != "content" {
			t.Errorf("got %q, %v", got, err)
		}
	}
	for _, r := range other.requests {
		if len(r.Header) != 3 || strings.Contains(fmt.Sprint(r.URL, r.Header), "secret") {
			t.Errorf("the other host got %v %v", r.URL, r.Header)
		}
	}
	wantError(t, must(remote.OpenBucket(t.Context(), "s3://b")).Put(t.Context(), "k", nil), "302")

	_, err := readAll(remote.NewFiles(t.Context()), secure.URL+"/k?sig=secret")
	wantError(t, err, "certificate")
	defer func(was func() *http.Transport) { newTransport = was }(newTransport)
	newTransport = secure.Client().Transport.(*http.Transport).Clone
	_, err = readAll(remote.NewFiles(t.Context()), secure.URL+"/k?sig=secret")
	wantError(t, err, "from https to http")

	for to, want := range map[string]string{
		"/again?sig=secret": "too many times", "http://%zz/?sig=secret": "not a web address", other.URL + "/b/none?sig=secret": "/k does not exist",
	} {
		target.Store(to)
		_, err := readAll(remote.NewFiles(t.Context()), signed)
		wantError(t, err, want)
	}
}

func FuzzContentRange(f *testing.F) {
	f.Add("bytes 5-9/10")
	f.Fuzz(func(t *testing.T, header string) {
		if first, size, err := parseContentRange(header); err == nil && (first < 0 || first >= size) {
			t.Errorf("%q gives %d of %d", header, first, size)
		}
	})
}

func FuzzURLs(f *testing.F) {
	f.Add("datasets/o/n@refs/pr/1/a@b")
	f.Add("b/k?x")
	f.Fuzz(func(t *testing.T, rest string) {
		for _, scheme := range []string{"s3", "hf"} {
			split := remote.Drivers[scheme].Split
			root, name, err := split(scheme + "://" + rest)
			if err != nil {
				continue
			}
			if again, sameName, err := split(root + "/" + name); err != nil || again != root || sameName != name {
				t.Errorf("%q and %q split again as %q and %q, with %v", root, name, again, sameName, err)
			}
		}
	})
}

func FuzzNextPage(f *testing.F) {
	f.Add(`<http://127.0.0.2/x?cursor=1>; rel="next"`)
	f.Fuzz(func(t *testing.T, header string) {
		next, _ := nextPage("http://127.0.0.1/tree?cursor=0", header)
		if u, err := url.Parse(next); next != "" && err == nil && u.Host+u.Path != "127.0.0.1/tree" {
			t.Errorf("%q leads to %s", header, next)
		}
	})
}
