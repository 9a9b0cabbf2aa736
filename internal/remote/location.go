package remote

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

var signedQuery = regexp.MustCompile(`(?is)\?(.*&)?(x-amz-|x-goog-)?(signature|credential)=.*`)

// IsURL reports whether a location is a URL other than file://.
func IsURL(location string) bool { return Scheme(location) != "" && Scheme(location) != "file" }

// IsWeb reports whether a location is an http:// or https:// URL. Those have queries, and no folders or globs.
func IsWeb(location string) bool { return Scheme(location) == "http" || Scheme(location) == "https" }

// Redact returns what may be shown or stored of a location, which is a URL without its user, password and query.
// It also works on a URL that cannot be parsed.
func Redact(location string) string {
	if !IsURL(location) {
		return location
	}
	scheme, rest, _ := strings.Cut(location, "://")
	host, _, _ := strings.Cut(rest, "/")
	user := strings.LastIndex(host, "@")
	if _, port, ok := strings.Cut(host[strings.LastIndex(host, "]")+1:], ":"); ok && user < 0 && strings.Trim(port, "0123456789") != "" {
		user = strings.LastIndex(rest, "@") // a password with a slash in it, as Amazon's keys may have
	}
	query := len(rest)
	if i := strings.IndexAny(rest, "?#"); i >= 0 && Scheme(location) != "s3" && Scheme(location) != "gs" && Scheme(location) != "hf" {
		query = i
	} else if m := signedQuery.FindStringIndex(rest); m != nil {
		query = m[0] // any other question mark is a wildcard
	}
	if user >= query {
		return scheme + "://" // nothing tells whether the mark is in a password, or the @ in a query
	}
	return scheme + "://" + rest[user+1:query]
}

// Join is filepath.Join for a path or a URL.
func Join(location string, names ...string) string {
	if Scheme(location) == "" {
		return filepath.Join(append([]string{location}, names...)...)
	}
	scheme, rest, _ := strings.Cut(location, "://")
	return scheme + "://" + path.Join(append([]string{rest}, names...)...)
}
