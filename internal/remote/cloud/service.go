package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/remote"
)

var (
	errNoKey    = errs.New(fs.ErrNotExist, "it does not exist")
	errExists   = errs.New(errs.ErrExists, "it exists")
	errNoUpload = errors.New("the server no longer has the parts that were sent")
	bucketURL   = regexp.MustCompile(`(?s)^\w+://([\w.-]+)(?:/(.*))?$`)
)

// A service is the SDK's client for one bucket.
type service struct {
	scheme string
	api    *s3.Client
	tries  int
	// region is the bucket's, once a reply has named another than the configured one.
	region atomic.Pointer[string]
	// unsigned is why there are no credentials, or nil. A public bucket needs none.
	unsigned error
}

// splitBucketURL returns the bucket and the key of a URL. As in Amazon's own tools, nothing in the key is an escape.
func splitBucketURL(location string) (name, key string, err error) {
	m := bucketURL.FindStringSubmatch(location)
	if m == nil || remote.Redact(location) != location {
		return "", "", errs.New(errs.ErrInvalid, "the URL must be %s://BUCKET/KEY, with no credentials in it; those come from the environment or a profile",
			remote.Scheme(location))
	}
	return m[1], m[2], nil
}

// openBucket returns the whole bucket that a URL lies in, and the URL's key.
func openBucket(ctx context.Context, location string) (*bucket, string, error) {
	name, key, err := splitBucketURL(location)
	if err != nil {
		return nil, "", err
	}
	cfg, err := config.LoadDefaultConfig(ctx, config.WithLogger(logging.Nop{}), config.WithHTTPClient(awshttp.NewBuildableClient()))
	if err != nil {
		return nil, "", errs.New(errs.ErrInvalid, "cannot load the AWS configuration: %w", err)
	}
	s := &service{scheme: remote.Scheme(location), tries: cfg.RetryMaxAttempts}
	s.api = s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.Region = cmp.Or(o.Region, "us-east-1")
		o.HTTPClient = newClient(cfg.HTTPClient.(*awshttp.BuildableClient).GetTransport())
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		if s.scheme == "gs" && !hasStandIn(o) {
			s.unsigned = useGoogle(ctx, o)
		} else if _, err := o.Credentials.Retrieve(ctx); err != nil {
			s.unsigned = credentialsError(err)
		}
		if s.unsigned != nil {
			o.Credentials = aws.AnonymousCredentials{}
		}
		o.UsePathStyle = o.BaseEndpoint != nil
	})
	return &bucket{service: s, name: name}, key, ctx.Err()
}

// credentialsError leaves out what a credential process has printed, which may be a secret.
func credentialsError(err error) error {
	if errors.As(err, new(*processcreds.ProviderError)) {
		return errors.New("the profile's credential_process failed")
	}
	return err
}

func (s *service) inRegion(o *s3.Options) {
	if region := s.region.Load(); region != nil {
		o.Region = *region
	}
}

// unsignedPayload spares a SHA-256 of the body, which has a checksum among the signed headers.
func unsignedPayload(o *s3.Options) {
	o.APIOptions = append(o.APIOptions, v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)
}

// call retries a call of the SDK.
func (s *service) call(ctx context.Context, try func() error) error {
	return retry(ctx, s.tries, func() error { return s.explain(try()) })
}

// explain turns an error of the SDK into a short one of the right class.
func (s *service) explain(err error) error {
	if err == nil {
		return nil
	}
	if broken, ok := errors.AsType[transient](err); ok {
		return broken
	}
	if unsent, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		return unsent.Err
	}
	failure, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failure.Response.StatusCode < http.StatusMultipleChoices {
		return credentialsError(err)
	}
	reply, code := failure.Response.Response, ""
	reason := answered(reply)
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code = api.ErrorCode()
		// The SDK makes up a code and a message for a reply that has none.
		if code != strings.ReplaceAll(http.StatusText(reply.StatusCode), " ", "") {
			reason += strings.TrimRight(fmt.Sprintf(", %s: %s", code, strings.TrimSuffix(api.ErrorMessage(), "UnknownError")), ":. ")
		}
	}
	region := reply.Header.Get("X-Amz-Bucket-Region")
	switch status := reply.StatusCode; {
	case region != "" && (status == http.StatusMovedPermanently || status == http.StatusTemporaryRedirect || code == "AuthorizationHeaderMalformed" ||
		code == "IllegalLocationConstraintException"):
		s.region.Store(&region)
		return transient{error: errors.New(reason)}
	case code == "NoSuchBucket":
		return errs.New(errs.ErrNotFound, "the bucket does not exist")
	case code == "NoSuchKey":
		return errNoKey
	case code == "RequestTimeout", code == "ConditionalRequestConflict", code == "BadDigest", code == "IncompleteBody", code == "XAmzContentChecksumMismatch":
		return transient{error: errors.New(reason)}
	case status == http.StatusPreconditionFailed:
		return errExists
	case code == "NoSuchUpload":
		return errNoUpload
	case s.unsigned != nil && (status == http.StatusForbidden || status == http.StatusUnauthorized):
		return errs.New(fs.ErrPermission, "%s, and there are no credentials: %w", reason, s.unsigned)
	}
	return refusal(reply, reason)
}
