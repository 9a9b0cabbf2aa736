package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/remote"
)

const maxPageBytes = 64 << 20

var (
	// The groups are the kind, the repository, the revision and the path. A revision has slashes only if it is one of
	// the Hub's own references.
	hubURL   = regexp.MustCompile(`(?s)^(?i:hf)://(?:(datasets|models|spaces)/)?(\w[\w.-]*/\w[\w.-]*)(?:@(refs/convert/[\w.-]+|refs/pr/\d+|[^/]+))?(?:/(.*))?$`)
	nextLink = regexp.MustCompile(`<([^>]*)>[^,<]*\brel="?next\b`)
)

func splitHubURL(location string) (root, name string, err error) {
	m := hubURL.FindStringSubmatch(location)
	// Without a name, the kind would pass for the owner.
	if m == nil || m[1] == "" && slices.Contains([]string{"datasets", "models", "spaces", "buckets"}, path.Dir(m[2])) {
		return "", "", errs.New(errs.ErrInvalid, "the URL must be hf://datasets/OWNER/NAME/PATH, or hf://OWNER/NAME/PATH for a model; NAME@REVISION chooses a revision")
	}
	revision, err := url.PathUnescape(cmp.Or(m[3], "main"))
	if err != nil {
		return "", "", errs.New(errs.ErrInvalid, "the revision %q has a %% that starts no escape", m[3])
	}
	return "hf://" + cmp.Or(m[1], "models") + "/" + m[2] + "@" + url.PathEscape(revision), m[4], nil
}

// A repository is one commit of a repository on Hugging Face's Hub, so that all its parts are of one version.
type repository struct {
	web
	tree, files string // the addresses that a path is added to
}

// hubToken finds the token where huggingface_hub does.
func hubToken() string {
	if slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) {
		return ""
	}
	home, _ := os.UserHomeDir()
	folder := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache"), "huggingface"))
	file := os.ExpandEnv(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(folder, "token")))
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		file = filepath.Join(home, rest)
	}
	saved, _ := os.ReadFile(file) // there is none before a login
	return strings.Join(strings.Fields(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"), string(saved))), "")
}

func openRepository(ctx context.Context, root string) (remote.Site, error) {
	m := hubURL.FindStringSubmatch(root)
	kind, name, revision := m[1], m[2], m[3]
	endpoint := strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	api := endpoint + "/api/" + kind + "/" + name
	r := repository{web: newWeb()}
	r.token = hubToken()
	var commit struct{ SHA string }
	_, err := r.page(ctx, api+"/revision/"+revision+"?expand=sha", &commit)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
		return nil, errs.New(errs.ErrNotFound, "the Hub's %s have no %s at %s, or it is private and HF_TOKEN does not allow it: %v", kind, name, revision, err)
	case err != nil:
		return nil, err
	case commit.SHA == "":
		return nil, errors.New("the Hub's reply names no commit")
	}
	r.tree = api + "/tree/" + url.PathEscape(commit.SHA)
	r.files = endpoint + "/" + strings.TrimPrefix(kind+"/", "models/") + name + "/resolve/" + url.PathEscape(commit.SHA)
	return r, nil
}

// page decodes a reply of the Hub's API, and returns the address of the next page, if there is one.
func (r repository) page(ctx context.Context, address string, into any) (next string, err error) {
	err = retry(ctx, 0, func() error {
		reply, err := r.get(ctx, address, "")
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(io.LimitReader(reply.Body, maxPageBytes))
		if err != nil {
			return err
		}
		if err := json.Unmarshal(body, into); err != nil {
			return fmt.Errorf("the Hub's reply is not the JSON that was expected: %w", err)
		}
		next, err = nextPage(address, strings.Join(reply.Header.Values("Link"), ","))
		return err
	})
	return next, err
}

// nextPage reads a Link header. The page is asked of the same server, whatever host the link names: a mirror passes on
// the Hub's own links, and the token must go nowhere else.
func nextPage(address, header string) (string, error) {
	m := nextLink.FindStringSubmatch(header)
	if m == nil {
		return "", nil
	}
	next, err := url.Parse(m[1])
	base, _, _ := strings.Cut(address, "?")
	if err != nil || next.RawQuery == "" || base+"?"+next.RawQuery == address {
		return "", errors.New("the Hub cut the listing short, and gave no way to go on")
	}
	return base + "?" + next.RawQuery, nil
}

func (r repository) Open(ctx context.Context, name string) (remote.File, error) {
	file, err := r.web.Open(ctx, r.files+(&url.URL{Path: "/" + name}).EscapedPath())
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; a gated repository needs HF_TOKEN, of an account that has accepted its terms", err)
	}
	return file, err
}

func (r repository) List(ctx context.Context, dir string) (entries []remote.Entry, err error) {
	for address := strings.TrimSuffix(r.tree+"/"+url.PathEscape(dir), "/"); address != ""; {
		var items []struct {
			Type, Path string
			Size       int64
		}
		address, err = r.page(ctx, address, &items)
		switch {
		case errors.Is(err, fs.ErrNotExist) && entries == nil:
			return nil, nil
		case errors.Is(err, fs.ErrNotExist):
			return nil, errors.New("a page of the listing is missing")
		case err != nil:
			return nil, err
		}
		for _, item := range items {
			entries = append(entries, remote.Entry{Base: path.Base(item.Path), Bytes: item.Size, Folder: item.Type == "directory"})
		}
	}
	return entries, nil
}
