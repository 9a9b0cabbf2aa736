package remote

import (
	"net/url"
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	for given, want := range map[string]string{
		"a?b#c@d":                            "a?b#c@d",
		"file:///a?b":                        "file:///a?b",
		"https://h/a.csv?sig=secret#secret":  "https://h/a.csv",
		"HTTP://me:secret@h:80/a@b.csv?x=@y": "HTTP://h:80/a@b.csv",
		"https://[::1]:80/a@b":               "https://[::1]:80/a@b",
		"https://me:sec?ret@h/a":             "https://",
		"s3://id:sec/ret@bucket/key":         "s3://bucket/key",
		"s3://b/part-?.csv":                  "s3://b/part-?.csv",
		"s3://b/k?a=1&X-Amz-Signature=x":     "s3://b/k",
		"hf://datasets/o/n@v1/a?.csv":        "hf://datasets/o/n@v1/a?.csv",
	} {
		if got := Redact(given); got != want {
			t.Errorf("%s gives %s, want %s", given, got, want)
		}
	}
}

func FuzzRedact(f *testing.F) {
	f.Add("me", "a/b?c", "dir/a@b.csv", "x=@/")
	f.Fuzz(func(t *testing.T, user, password, path, query string) {
		if shown := Redact(user + "://" + path); !strings.HasPrefix(shown, user[:strings.Index(user+":", ":")]) {
			t.Errorf("the scheme is missing from %q", shown)
		}
		u := url.URL{Scheme: "https", Host: "host", Path: "/" + path}
		want := u.String()
		u.User, u.RawQuery = url.UserPassword(user, password), query
		if got := Redact(u.String()); got != want {
			t.Errorf("%s gives %s, want %s", &u, got, want)
		}
	})
}

func TestAURLNeedsPackageCloud(t *testing.T) {
	if _, _, err := NewFiles(t.Context()).Open("s3://b/k"); err == nil || !strings.Contains(err.Error(), "ladle/cloud") {
		t.Errorf("got %v", err)
	}
}
