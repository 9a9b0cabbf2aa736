package cloud

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// hasStandIn reports whether nothing is set for Google, and the AWS settings name a server other than Google's. The
// AWS keys are then that server's, and so are gs:// URLs.
func hasStandIn(o *s3.Options) bool {
	return os.Getenv("STORAGE_EMULATOR_HOST") == "" && os.Getenv("GS_ACCESS_KEY_ID") == "" &&
		o.BaseEndpoint != nil && !strings.Contains(*o.BaseEndpoint, "googleapis.com")
}

// useGoogle points the SDK at Google's S3 interface. It returns why there are no credentials, if there are none.
func useGoogle(ctx context.Context, o *s3.Options) error {
	endpoint := cmp.Or(os.Getenv("STORAGE_EMULATOR_HOST"), "https://storage.googleapis.com")
	if !strings.Contains(endpoint, "://") {
		endpoint = "http://" + endpoint // as Google's own clients read it
	}
	o.BaseEndpoint, o.Region = &endpoint, "auto"
	o.HTTPSignerV4 = googleSigner{o.HTTPSignerV4}
	if id := os.Getenv("GS_ACCESS_KEY_ID"); id != "" {
		o.Credentials = credentials.NewStaticCredentialsProvider(id, os.Getenv("GS_SECRET_ACCESS_KEY"), "")
	}
	// The role of an EC2 machine and a session token are Amazon's secrets, which Google must not be sent.
	if !aws.IsCredentialsProvider(o.Credentials, (*ec2rolecreds.Provider)(nil)) {
		if keys, err := o.Credentials.Retrieve(ctx); err == nil && keys.SessionToken == "" {
			return nil
		}
	}
	return errors.New("set GS_ACCESS_KEY_ID and GS_SECRET_ACCESS_KEY to an HMAC key")
}

// A googleSigner mends the SDK's requests where Google differs from Amazon.
type googleSigner struct{ amazon s3.HTTPSignerV4 }

func (g googleSigner) SignHTTP(ctx context.Context, keys aws.Credentials, req *http.Request, payloadHash, service, region string, now time.Time,
	options ...func(*v4.SignerOptions),
) error {
	// Google's front end changes Accept-Encoding, so it cannot be signed. Asking for gzip keeps Google from inflating
	// an object that is stored so, for which it would give no ranges.
	req.Header.Del("Accept-Encoding")
	if req.Header.Get("Range") != "" {
		defer req.Header.Set("Accept-Encoding", "gzip")
	}
	if req.Header.Get("If-None-Match") != "*" {
		return g.amazon.SignHTTP(ctx, keys, req, payloadHash, service, region, now, options...)
	}
	// Google ignores If-None-Match on a put. Its own condition is refused beside any x-amz header, so this request is
	// signed in Google's dialect, which differs from Amazon's only in its names.
	req.Header.Del("If-None-Match")
	for name, values := range req.Header {
		if rest, ok := strings.CutPrefix(name, "X-Amz-"); ok {
			delete(req.Header, name)
			req.Header["X-Goog-"+rest] = values
		}
	}
	req.Header.Set("X-Goog-If-Generation-Match", "0")
	req.Header.Set("X-Goog-Content-Sha256", payloadHash)
	sign(req, keys, dialect{"GOOG4", "x-goog-", "storage"}, region, payloadHash, now)
	return nil
}

// A dialect has the names that a version 4 signature is made with.
type dialect struct{ algorithm, headerPrefix, service string }

// sign adds a date and a version 4 signature to a request.
func sign(req *http.Request, keys aws.Credentials, d dialect, region, payloadHash string, now time.Time) {
	stamp := now.UTC().Format("20060102T150405Z")
	req.Header.Set(d.headerPrefix+"date", stamp)
	signed := map[string]string{"host": cmp.Or(req.Host, req.URL.Host)}
	for name := range req.Header {
		if name = strings.ToLower(name); strings.HasPrefix(name, d.headerPrefix) || name == "content-md5" {
			signed[name] = req.Header.Get(name)
		}
	}
	names := slices.Sorted(maps.Keys(signed))
	lines := []string{req.Method, req.URL.EscapedPath(), strings.ReplaceAll(req.URL.Query().Encode(), "+", "%20")}
	for _, name := range names {
		lines = append(lines, name+":"+signed[name])
	}
	lines = append(lines, "", strings.Join(names, ";"), payloadHash)

	algorithm := d.algorithm + "-HMAC-SHA256"
	scope := []string{stamp[:8], region, d.service, strings.ToLower(d.algorithm) + "_request"}
	text := fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, stamp, strings.Join(scope, "/"), sha256.Sum256([]byte(strings.Join(lines, "\n"))))
	// Each part of the scope derives the next key, and the last key signs the text.
	signature := []byte(d.algorithm + keys.SecretAccessKey)
	for _, part := range slices.Concat(scope, []string{text}) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(part))
		signature = mac.Sum(nil)
	}
	req.Header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%x",
		algorithm, keys.AccessKeyID, strings.Join(scope, "/"), strings.Join(names, ";"), signature))
}
