// Package cloud has the schemes of package remote that need a network, and registers them there.
package cloud

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/remote"
)

func init() {
	for _, scheme := range []string{"s3", "gs"} {
		remote.Schemes[scheme] = func(ctx context.Context, location string) (remote.Bucket, error) {
			b, key, err := openBucket(ctx, location)
			if err != nil {
				return nil, err
			}
			if key = strings.TrimRight(key, "/"); key != "" {
				b.prefix = key + "/"
			}
			if strings.Contains("/"+b.prefix, "//") { // which some servers read as one slash, and others do not
				return nil, errs.New(errs.ErrInvalid, "%s has two slashes in a row", location)
			}
			return b, nil
		}
	}
}

// A bucket is the objects below a prefix, in S3 or in Google's imitation of it.
type bucket struct {
	*service
	name, prefix string
}

// failed names the object in an error.
func (b *bucket) failed(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	location := b.scheme + "://" + b.name + "/" + b.prefix + key
	if errors.Is(err, errNoKey) {
		return errs.New(errs.ErrNotFound, "%s does not exist", location)
	}
	return fmt.Errorf("cannot %s %s: %w", verb, location, err)
}

func (b *bucket) object(key string) *object {
	return &object{tries: b.tries, get: func(ctx context.Context, byteRange string) (*http.Response, error) {
		out, err := b.api.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: new(b.prefix + key), Range: &byteRange}, b.inRegion)
		if err != nil {
			return nil, b.explain(err)
		}
		return awsmiddleware.GetRawResponse(out.ResultMetadata).(*smithyhttp.Response).Response, nil
	}}
}

func (b *bucket) Read(ctx context.Context, key string, p []byte, offset int64) error {
	s := span{object: b.object(key), at: offset, end: offset + max(int64(len(p)), 1)}
	defer s.close()
	if len(p) > 0 {
		return b.failed("read", key, s.fill(ctx, p))
	}
	// Even a read of no bytes reports a missing object.
	err := retry(ctx, b.tries, func() error { return s.connect(ctx) })
	if errors.Is(err, errPastEnd) {
		return nil
	}
	return b.failed("read", key, err)
}

func contentMD5(data []byte) *string {
	sum := md5.Sum(data)
	return new(base64.StdEncoding.EncodeToString(sum[:]))
}

func (b *bucket) put(ctx context.Context, key string, data []byte, ifNoneMatch *string, metadata map[string]string) error {
	in := s3.PutObjectInput{Bucket: &b.name, Key: new(b.prefix + key), IfNoneMatch: ifNoneMatch, Metadata: metadata}
	if b.scheme == "gs" {
		in.ContentMD5 = contentMD5(data) // Google does not know Amazon's checksums
	} else {
		sum := crc32.NewIEEE()
		sum.Write(data)
		in.ChecksumCRC32 = new(base64.StdEncoding.EncodeToString(sum.Sum(nil)))
	}
	return b.call(ctx, func() error {
		in.Body = bytes.NewReader(data)
		_, err := b.api.PutObject(ctx, &in, b.inRegion, unsignedPayload)
		return err
	})
}

func (b *bucket) Put(ctx context.Context, key string, data []byte) error {
	return b.failed("write", key, b.put(ctx, key, data, nil, nil))
}

func (b *bucket) PutNew(ctx context.Context, key string, data []byte) error {
	return b.failed("write", key, b.put(ctx, key, data, new("*"), nil))
}

// pages yields the replies to a listing, with the keys and prefixes in them made relative to the bucket's prefix.
func (b *bucket) pages(ctx context.Context, prefix string, delimiter *string) iter.Seq2[*s3.ListObjectsV2Output, error] {
	return func(yield func(*s3.ListObjectsV2Output, error) bool) {
		// XML cannot hold every key, so the keys are asked for in escaped form.
		in := s3.ListObjectsV2Input{Bucket: &b.name, Prefix: new(b.prefix + prefix), Delimiter: delimiter, EncodingType: types.EncodingTypeUrl}
		for {
			var page *s3.ListObjectsV2Output
			err := b.call(ctx, func() (err error) {
				page, err = b.api.ListObjectsV2(ctx, &in, b.inRegion)
				return err
			})
			if err != nil {
				yield(nil, err)
				return
			}
			relative := func(escaped *string) *string {
				key := aws.ToString(escaped)
				if plain, err := url.QueryUnescape(key); err == nil && page.EncodingType == types.EncodingTypeUrl {
					key = plain
				}
				return new(strings.TrimPrefix(key, b.prefix))
			}
			for i, item := range page.Contents {
				page.Contents[i].Key = relative(item.Key)
			}
			for i, item := range page.CommonPrefixes {
				page.CommonPrefixes[i].Prefix = relative(item.Prefix)
			}
			if !yield(page, nil) || !aws.ToBool(page.IsTruncated) {
				return
			}
			last := aws.ToString(in.ContinuationToken)
			if cmp.Or(aws.ToString(page.NextContinuationToken), last) == last {
				yield(nil, errors.New("the server cut the listing short, and gave no way to go on"))
				return
			}
			in.ContinuationToken = page.NextContinuationToken
		}
	}
}

func (b *bucket) List(ctx context.Context, prefix string) iter.Seq2[remote.Object, error] {
	return func(yield func(remote.Object, error) bool) {
		for page, err := range b.pages(ctx, prefix, nil) {
			if err != nil {
				yield(remote.Object{}, b.failed("list", prefix, err))
				return
			}
			for _, item := range page.Contents {
				// A web console shows a folder by making an empty object whose key ends in a slash.
				isFolder := *item.Key == "" || strings.HasSuffix(*item.Key, "/")
				if !isFolder && !yield(remote.Object{Key: *item.Key, Size: aws.ToInt64(item.Size)}, nil) {
					return
				}
			}
		}
	}
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	err := b.call(ctx, func() error {
		_, err := b.api.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: new(b.prefix + key)}, b.inRegion)
		return err
	})
	if errors.Is(err, errNoKey) { // which Google reports, and Amazon does not
		return nil
	}
	return b.failed("delete", key, err)
}
