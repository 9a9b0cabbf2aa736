// Package remote reads and writes the objects below a URL. It has folders itself. Package cloud adds the schemes that
// need a network, since their libraries are too heavy for the public packages.
package remote

import (
	"context"
	"iter"
	"net/url"
	"regexp"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
)

// A Bucket holds objects by key, below the URL that it was opened at. A key has slashes between its parts. It is safe
// for concurrent use, and retries by itself whatever may succeed later. Its errors name the object, and no secret.
type Bucket interface {
	// Read fills p from an offset of an object. A missing object is errs.ErrNotFound, and one that ends sooner is
	// io.ErrUnexpectedEOF.
	Read(ctx context.Context, key string, p []byte, offset int64) error
	// Put stores an object, which appears whole or not at all, and is then durable.
	Put(ctx context.Context, key string, data []byte) error
	// PutNew is Put on the condition that the key is free. If it is not, the error is errs.ErrExists, even where an
	// earlier try of the same call has taken it.
	PutNew(ctx context.Context, key string, data []byte) error
	// List yields the objects whose keys start with a prefix, in order of key. It reads a page at a time.
	List(ctx context.Context, prefix string) iter.Seq2[Object, error]
	// Delete removes an object, if it is there.
	Delete(ctx context.Context, key string) error
}

// An Object is an item of a listing.
type Object struct {
	Key  string
	Size int64
}

// Schemes has the function that opens a bucket, for each scheme but file. Package cloud fills it in.
var Schemes = map[string]func(ctx context.Context, location string) (Bucket, error){}

var scheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*)://`)

// Scheme returns that of a URL in lower case, or "" for a path.
func Scheme(location string) string {
	if m := scheme.FindStringSubmatch(location); m != nil {
		return strings.ToLower(m[1])
	}
	return ""
}

// mangled is a URL that a slip, or a library for paths, has turned into a path.
var mangled = regexp.MustCompile(`(?i)^\s*((s3|gs|hf|https?|file):/|(s3|gs)//)`)

// LocalPath returns the path that a file:// URL stands for, and a path as it is. It reports false for any other URL.
func LocalPath(location string) (path string, isLocal bool, err error) {
	if Scheme(location) == "" && mangled.MatchString(location) {
		return "", true, errs.New(errs.ErrInvalid, "a URL must start exactly as s3://BUCKET does, with a colon, two slashes and no space; start a path like that with ./")
	}
	if Scheme(location) != "file" {
		return location, Scheme(location) == "", nil
	}
	// The marks of a query and of a fragment are ordinary characters of a path or a glob.
	u, err := url.Parse(strings.NewReplacer("?", "%3F", "#", "%23").Replace(location))
	if err != nil || u.User != nil || u.Host != "" && u.Host != "localhost" {
		return "", true, errs.New(errs.ErrInvalid, "a file URL must be file:///PATH, with three slashes and with %% written as %%25")
	}
	return u.Path, true, nil
}

// OpenBucket opens a URL, or the path of a folder, which need not exist yet.
func OpenBucket(ctx context.Context, location string) (Bucket, error) {
	path, isLocal, err := LocalPath(location)
	switch open := Schemes[Scheme(location)]; {
	case err != nil:
		return nil, err
	case isLocal:
		return folder(path), nil
	case open != nil:
		return open(ctx, location)
	case len(Schemes) == 0:
		return nil, errs.New(errs.ErrInvalid, `a Go program reaches a bucket once it has imported _ "github.com/ladle/ladle/cloud"`)
	}
	return nil, errs.New(errs.ErrInvalid, "a remote is s3://, gs://, file:// or a folder, and not %s://", Scheme(location))
}
