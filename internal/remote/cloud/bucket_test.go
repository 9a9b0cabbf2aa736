package cloud

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"golang.org/x/sync/errgroup"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/remote"
)

func TestABucketOnAnUnreliableServer(t *testing.T) {
	for _, scheme := range []string{"s3", "gs"} {
		s, ctx, data := newServer(t, map[string]string{"runs/": "", "runs2/x": "x"}), t.Context(), noise(5000)
		s.fault = s.unreliable
		b := must(remote.OpenBucket(ctx, scheme+"://b/runs/"))
		var keys, listed []string
		for i := range 5 {
			keys = append(keys, fmt.Sprintf("p/%d a+%%?", i))
			if err := b.PutNew(ctx, keys[i], data); err != nil {
				t.Fatal(err)
			}
		}
		got := make([]byte, 4000)
		if err := b.Read(ctx, keys[0], got, 1000); err != nil || !bytes.Equal(got, data[1000:]) {
			t.Errorf("a read gives other bytes, or %v", err)
		}
		for object, err := range b.List(ctx, "") {
			listed = append(listed, must(object, err).Key)
		}
		if !slices.Equal(listed, keys) {
			t.Errorf("the listing is %q", listed)
		}
		for i, c := range [][2]error{
			{b.PutNew(ctx, keys[0], nil), errs.ErrExists}, {b.Put(ctx, keys[1], nil), nil},
			{b.Read(ctx, keys[0], got, 1001), io.ErrUnexpectedEOF}, {b.Read(ctx, keys[0], got, 5000), io.ErrUnexpectedEOF},
			{b.Delete(ctx, keys[0]), nil}, {b.Delete(ctx, keys[0]), nil},
			{b.Read(ctx, keys[0], got, 0), errs.ErrNotFound}, {b.Read(ctx, keys[0], nil, 0), errs.ErrNotFound},
		} {
			if !errors.Is(c[0], c[1]) {
				t.Errorf("%s: call %d gives %v, want %v", scheme, i, c[0], c[1])
			}
		}
	}
}

func TestRetriesHaveNoQuotaButHaveAnEnd(t *testing.T) {
	s, tries := newServer(t, nil), map[string]int{}
	s.fault = func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if tries[r.URL.Path]++; tries[r.URL.Path] < defaultTries || r.URL.Path == "/b/never" {
			refuse(w, 503, "SlowDown")
			return nil
		}
		return w
	}
	b := must(remote.OpenBucket(t.Context(), "s3://b"))
	var calls errgroup.Group
	for i := range 16 {
		calls.Go(func() error { return b.Put(t.Context(), fmt.Sprint(i), []byte("x")) })
	}
	if err := calls.Wait(); err != nil {
		t.Error(err)
	}
	wantError(t, b.Put(t.Context(), "never", nil), "cannot write s3://b/never: the server answered 503 Service Unavailable, SlowDown (try 12")
}

func TestAStalledConnectionIsReplaced(t *testing.T) {
	defer func(was time.Duration) { stallLimit = was }(stallLimit)
	stallLimit = 200 * time.Millisecond
	s := newServer(t, map[string]string{"k": "abcd"})
	stalling := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "bytes=0-3" {
			s.ServeHTTP(w, r)
			return
		}
		defer func() { _ = recover(); <-r.Context().Done() }()
		s.ServeHTTP(cutWriter{w, 2}, r)
	}))
	defer stalling.Close()
	t.Setenv("AWS_ENDPOINT_URL", stalling.URL)
	got := make([]byte, 4)
	if err := must(remote.OpenBucket(t.Context(), "s3://b")).Read(t.Context(), "k", got, 0); err != nil || string(got) != "abcd" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTheRegionIsLearnt(t *testing.T) {
	s := newServer(t, nil)
	s.fault = func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/") {
			return w
		}
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		refuse(w, 301, "PermanentRedirect")
		return nil
	}
	b := must(remote.OpenBucket(t.Context(), "s3://b"))
	if err := errors.Join(b.Put(t.Context(), "a", nil), b.Put(t.Context(), "b", nil)); err != nil || len(s.requests) != 3 {
		t.Errorf("%d requests gave %v", len(s.requests), err)
	}
	if h := s.requests[2].Header; h.Get("X-Amz-Content-Sha256") != "UNSIGNED-PAYLOAD" || h.Get("X-Amz-Checksum-Crc32") == "" {
		t.Errorf("a put has the headers %v", h)
	}
}

func TestCredentials(t *testing.T) {
	s := newServer(t, nil)
	s.fault = func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if r.Header.Get("Authorization") == "" {
			refuse(w, 403, "AccessDenied")
			return nil
		}
		return w
	}
	put := func(location string) error {
		return must(remote.OpenBucket(t.Context(), location)).Put(t.Context(), "k", nil)
	}
	t.Setenv("AWS_SESSION_TOKEN", "secret")
	wantError(t, put("gs://b"), "set GS_ACCESS_KEY_ID")
	t.Setenv("GS_ACCESS_KEY_ID", "googlekey")
	t.Setenv("GS_SECRET_ACCESS_KEY", "other")
	if err := put("gs://b"); err != nil || strings.Contains(fmt.Sprint(s.requests[0].Header, s.requests[1].Header), "secret") {
		t.Errorf("Google was sent Amazon's token, or %v", err)
	}

	config := filepath.Join(t.TempDir(), "config")
	profiles := "[profile lab]\naws_access_key_id=labkey\naws_secret_access_key=x\n[profile bad]\ncredential_process=echo secret\n"
	if err := os.WriteFile(config, []byte(profiles), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_CONFIG_FILE", config)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	wantError(t, put("s3://b"), "there are no credentials")
	t.Setenv("AWS_PROFILE", "bad")
	wantError(t, put("s3://b"), "credential_process failed")
	t.Setenv("AWS_PROFILE", "lab")
	if err := put("s3://b"); err != nil || !strings.Contains(s.requests[4].Header.Get("Authorization"), "=labkey/") {
		t.Errorf("the profile was not used: %v", err)
	}
}

func TestGoogleIsSpokenToInItsOwnWay(t *testing.T) {
	s := newServer(t, nil)
	b := must(remote.OpenBucket(t.Context(), "gs://b"))
	if err := errors.Join(b.PutNew(t.Context(), "k", []byte("x")), b.Read(t.Context(), "k", make([]byte, 1), 0)); err != nil {
		t.Fatal(err)
	}
	put := fmt.Sprint(s.requests[0].Header)
	if strings.Contains(put, "X-Amz-") || strings.Contains(put, "If-None-Match") || !strings.Contains(put, "/auto/storage/goog4_request") ||
		!strings.Contains(put, "=content-md5;host;x-goog-content-sha256;x-goog-date;x-goog-if-generation-match,") {
		t.Errorf("the conditional put has %s", put)
	}
	if signed := s.requests[1].Header.Get("Authorization"); strings.Contains(signed, "accept-encoding") {
		t.Errorf("the read has %s", signed)
	}
}

func TestTheAWSEndpointServesGoogleURLsUnlessThoseHaveSettings(t *testing.T) {
	s := newServer(t, nil)
	t.Setenv("STORAGE_EMULATOR_HOST", "")
	b, _, err := openBucket(t.Context(), "gs://b")
	if err != nil || *b.api.Options().BaseEndpoint != os.Getenv("AWS_ENDPOINT_URL") {
		t.Fatalf("it would reach another server, or %v", err)
	}
	if err := b.PutNew(t.Context(), "k", nil); err != nil || s.requests[0].Header.Get("If-None-Match") != "*" {
		t.Errorf("the put was not in Amazon's dialect, or %v", err)
	}
}

func TestSignAgreesWithTheSDKInAmazonsDialect(t *testing.T) {
	ours := must(http.NewRequest(http.MethodPut, "http://127.0.0.1:1/b/a%20b%2B?x-id=Put&a=%20", nil))
	ours.Header.Set("Content-Md5", "sum")
	theirs, keys, now := ours.Clone(t.Context()), aws.Credentials{AccessKeyID: "id", SecretAccessKey: "key"}, time.Now()
	sign(ours, keys, dialect{"AWS4", "x-amz-", "s3"}, "auto", "UNSIGNED-PAYLOAD", now)
	err := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }).SignHTTP(t.Context(), keys, theirs, "UNSIGNED-PAYLOAD", "s3", "auto", now)
	if got, want := ours.Header.Get("Authorization"), theirs.Header.Get("Authorization"); err != nil || got != want {
		t.Errorf("got %s, want %s (%v)", got, want, err)
	}
}

func TestAnUploadIsWholeOrAbsent(t *testing.T) {
	errFill := errors.New("the export failed")
	for _, size := range []int{0, 10, firstPartBytes, firstPartBytes + 1} {
		s, data := newServer(t, nil), noise(size)
		upload := func(key string, replace bool, end error) error {
			return remote.NewFiles(t.Context()).Upload("s3://b/"+key, replace, func(w io.Writer) error {
				_, err := w.Write(data)
				return errors.Join(err, end)
			})
		}
		// The reply to the request that makes the object appear is lost.
		s.fault = func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
			query := r.URL.Query()
			if s.objects["k"] == nil && (r.Method == http.MethodPost) == query.Has("uploadId") {
				return cutWriter{w, 0}
			}
			return w
		}
		if err := upload("k", false, nil); err != nil || !bytes.Equal(s.objects["k"], data) {
			t.Errorf("%d bytes arrive as %d, with %v", size, len(s.objects["k"]), err)
		}
		s.with(func() { s.fault, s.marks["k"] = nil, "" })
		if err := upload("failed", true, errFill); !errors.Is(err, errFill) {
			t.Errorf("a failed export gives %v", err)
		}
		s.with(func() {
			if _, ok := s.objects["failed"]; ok || s.parts != nil {
				t.Errorf("a failed export of %d bytes has left something", size)
			}
		})
		if size < firstPartBytes {
			wantError(t, upload("k", false, nil), "s3://b/k: it exists")
		}
	}
}

func TestPartsAllowTerabytes(t *testing.T) {
	total := 0
	for i := range maxParts {
		total += partBytes(i)
	}
	if total < 7<<40 || partBytes(maxParts-1) > 5<<30 {
		t.Errorf("the parts hold %d bytes, and the last %d", total, partBytes(maxParts-1))
	}
}
