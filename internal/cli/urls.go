package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/remote"
)

type filesKey struct{}

// files returns the command's one view of the user's paths and URLs.
func (e *env) files() *remote.Files {
	files, ok := e.ctx.Value(filesKey{}).(*remote.Files)
	if !ok {
		files = remote.NewFiles(e.ctx)
		if e.showsProgress() {
			terminalLine.hold(e.stderr, quietTime)
			files.Progress = func(phase string, done, total int64) { terminalLine.transfer(e.stderr, phase, done, total) }
		}
		e.ctx = context.WithValue(e.ctx, filesKey{}, files)
	}
	return files
}

// eraseTransfer erases the progress of a transfer that has ended.
func (e *env) eraseTransfer() {
	if e.files().Progress != nil {
		terminalLine.hold(os.Stderr, 0)
	}
}

// upload writes a URL whole or not at all. Only a backup replaces a Ladle file.
func (e *env) upload(url string, replace, backup bool, fill func(io.Writer) error) error {
	defer e.eraseTransfer()
	return e.files().Upload(url, replace, func(w io.Writer) error {
		r, release, err := e.files().Open(url)
		if errors.Is(err, errs.ErrNotFound) || errors.Is(err, fs.ErrPermission) { // a user may be allowed only to write
			return fill(w)
		}
		if err != nil {
			return err
		}
		const boltMagic = "\xed\xda\x0c\xed"
		var head [20]byte
		_, _ = io.ReadFull(r, head[:]) // a shorter file is no Ladle file
		release()
		switch {
		case !replace:
			return errs.New(errs.ErrExists, "%s exists", url)
		case !backup && strings.HasSuffix(string(head[:]), boltMagic):
			return errs.New(errs.ErrInvalid, "%s is a Ladle file; choose another name for the output", url)
		}
		return fill(w)
	})
}

// scratchDir is where temporary data goes while an output is made from a Ladle file.
func scratchDir(output, ladleFile string) string {
	if path, isLocal, _ := remote.LocalPath(output); isLocal { // writing it reports a faulty URL
		return filepath.Dir(path)
	}
	if dir := filepath.Dir(ladleFile); unix.Access(dir, unix.W_OK) == nil {
		return dir
	}
	return os.TempDir()
}

// sendFile copies a temporary file, and removes it.
func sendFile(w io.Writer, path string) error {
	f, err := os.Open(path)
	if err = errors.Join(err, os.Remove(path)); err != nil {
		return fmt.Errorf("cannot read the temporary copy: %w", err)
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}

var urlInArgument = regexp.MustCompile(`(?s)[a-zA-Z][a-zA-Z0-9+.-]*://.*`)

// redactArgs takes the secrets of the command's URLs out of a message, such as one about a misplaced argument.
func (e *env) redactArgs(message string) string {
	unquoted := func(s string) string { return strings.Trim(strconv.Quote(s), `"`) }
	for _, arg := range e.args {
		url := urlInArgument.FindString(arg)
		if shown := remote.Redact(url); shown != url {
			// A URL that was taken for a path has lost one of its slashes.
			message = strings.NewReplacer(url, shown, unquoted(url), unquoted(shown), filepath.Clean(url), shown).Replace(message)
		}
	}
	return message
}
