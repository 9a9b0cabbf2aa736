package cloud

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/remote"
)

func init() {
	buckets := remote.Driver{
		Split: func(location string) (root, key string, err error) {
			name, key, err := splitBucketURL(location)
			return remote.Scheme(location) + "://" + name, key, err
		},
		Open: func(ctx context.Context, root string) (remote.Site, error) {
			b, _, err := openBucket(ctx, root)
			return site{b}, err
		},
	}
	// All web addresses share one site, in which a file's name is its whole URL.
	webs := remote.Driver{
		Split: func(location string) (root, name string, err error) {
			if u, err := url.Parse(location); err != nil || u.Host == "" {
				return "", "", errs.New(errs.ErrInvalid, "%s is not a valid URL", remote.Redact(location))
			}
			return "", location, nil
		},
		Open: func(context.Context, string) (remote.Site, error) { return newWeb(), nil },
	}
	remote.Drivers["s3"], remote.Drivers["gs"] = buckets, buckets
	remote.Drivers["http"], remote.Drivers["https"] = webs, webs
	remote.Drivers["hf"] = remote.Driver{Split: splitHubURL, Open: openRepository}
}

// A site is a whole bucket, in which the slashes of the keys stand for folders.
type site struct{ *bucket }

func (b site) Open(ctx context.Context, key string) (remote.File, error) {
	if key == "" {
		return remote.File{}, errs.New(errs.ErrInvalid, "this is a bucket, not a file")
	}
	return b.object(key).open(ctx)
}

func (b site) List(ctx context.Context, dir string) (entries []remote.Entry, err error) {
	if dir != "" {
		dir += "/"
	}
	for page, err := range b.pages(ctx, dir, new("/")) {
		if err != nil {
			return nil, err
		}
		for _, item := range page.Contents {
			if !strings.HasSuffix(*item.Key, "_$folder$") { // with which Hadoop marks a folder
				entries = append(entries, remote.Entry{Base: strings.TrimPrefix(*item.Key, dir), Bytes: aws.ToInt64(item.Size)})
			}
		}
		for _, item := range page.CommonPrefixes {
			entries = append(entries, remote.Entry{Base: strings.TrimSuffix(strings.TrimPrefix(*item.Prefix, dir), "/"), Folder: true})
		}
	}
	return entries, nil
}

// web reads web addresses.
type web struct {
	client
	token string // for every request, or ""
}

// newTransport is a variable so that tests can have it trust their own certificate.
var newTransport = func() *http.Transport { return awshttp.NewBuildableClient().GetTransport() }

func newWeb() web { return web{client: newClient(newTransport())} }

// get makes one try. The range may be empty.
func (w web) get(ctx context.Context, address, byteRange string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errs.New(errs.ErrInvalid, "%s is not a valid URL", remote.Redact(address))
	}
	req.Header.Set("User-Agent", "ladle")
	req.Header.Set("Accept-Encoding", "identity")
	if byteRange != "" {
		req.Header.Set("Range", byteRange)
	}
	if user := req.URL.User; w.token != "" {
		req.Header.Set("Authorization", "Bearer "+w.token)
	} else if user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	reply, err := w.Do(req)
	if err != nil || reply.StatusCode == http.StatusOK || reply.StatusCode == http.StatusPartialContent {
		return reply, err
	}
	_ = reply.Body.Close() // it may repeat the query, so nothing of it is shown
	return nil, refusal(reply, answered(reply))
}

func (w web) Open(ctx context.Context, address string) (remote.File, error) {
	o := &object{get: func(ctx context.Context, byteRange string) (*http.Response, error) {
		return w.get(ctx, address, byteRange)
	}}
	return o.open(ctx)
}

func (web) List(context.Context, string) ([]remote.Entry, error) {
	return nil, errs.New(errs.ErrInvalid, "a web server's folders cannot be listed")
}
