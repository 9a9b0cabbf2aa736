package cli

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/wire"
)

// eachString visits every string in the product's Go source.
func eachString(t *testing.T, visit func(path, literal string)) {
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "../.." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		source, err := os.ReadFile(path)
		for _, literal := range stringsIn(source) {
			visit(strings.TrimPrefix(path, "../../"), literal)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// marksInSource returns every option that the source marks, with a file that does so.
func marksInSource(t *testing.T) map[errs.Option]string {
	marks := map[errs.Option]string{}
	eachString(t, func(path, literal string) {
		for _, o := range errs.Options(literal) {
			marks[o] = path
		}
	})
	if len(marks) < 20 {
		t.Fatalf("found only %d marks", len(marks))
	}
	return marks
}

func stringsIn(source []byte) (all []string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	for {
		_, kind, literal := s.Scan()
		if kind == token.EOF {
			return all
		}
		if text, err := strconv.Unquote(literal); kind == token.STRING && err == nil {
			all = append(all, text)
		}
	}
}

// takes reports whether a command has the flag that an option is worded as, and accepts the option's value.
func takes(c command, o errs.Option) bool {
	f := newFlags()
	c.setup(f)
	name, value, _ := strings.Cut(strings.TrimPrefix(asFlag(o), "--"), " ")
	flag := f.Lookup(name)
	switch {
	case flag == nil:
		return false
	case o.Value == "" || strings.Contains(o.Value, "%"): // the message fills in the value
		return true
	case value == "":
		return flag.NoOptDefVal != ""
	}
	return flag.Value.Set(o.Value) == nil
}

// hasKey reports whether a request has a key, or a path of keys, at any depth.
func hasKey(t reflect.Type, key string) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return hasKey(t.Elem(), key)
	case reflect.Struct:
		first, rest, nested := strings.Cut(key, ".")
		return slices.ContainsFunc(wire.Fields(t), func(f wire.Field) bool {
			if f.Key == first {
				return !nested || hasKey(f.Type, rest)
			}
			return hasKey(f.Type, key)
		})
	}
	return false
}

// python/tests/core/test_options.py holds the marks to Python's keywords.
func TestEveryMarkNamesAFlagAndARequestKey(t *testing.T) {
	for o, path := range marksInSource(t) {
		if !slices.ContainsFunc(commands(), func(c command) bool { return takes(c, o) }) {
			t.Errorf("%s has %v, but no command takes %s", path, o, asFlag(o))
		}
		key := ops.AsRequestKey(errs.Option{Key: o.Key})
		inClient := strings.HasPrefix(path, "mirror/") // no service pushes or pulls
		if !inClient && !slices.ContainsFunc(ops.Routes(), func(r ops.Route) bool { return hasKey(r.Request, key) }) {
			t.Errorf("%s has %v, but no request has the key %s", path, o, key)
		}
	}
}

func TestOnlyTheCommandNamesFlags(t *testing.T) {
	flag := regexp.MustCompile(`(^|[ (])--[a-z]`)
	// The service's limits are flags of ladle serve, and the others run programs.
	mayName := regexp.MustCompile(`^(internal/(cli|service/server|testing)|bench|cmd)/`)
	eachString(t, func(path, literal string) {
		if flag.MatchString(literal) && !mayName.MatchString(path) {
			t.Errorf("%s must mark the option as ‹name›: %s", path, literal)
		}
	})
}
