package edgefile

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
)

// FormatOf returns the format that [Write] should use for a path, by its extension.
func FormatOf(path string) (format string, gzipped, ok bool) {
	path, gzipped = strings.CutSuffix(strings.ToLower(path), ".gz")
	switch ext := filepath.Ext(path); ext {
	case ".csv", ".tsv", ".mtx", ".npy":
		return ext[1:], gzipped, true
	case ".txt", ".edges", ".edgelist", ".el":
		return "text", gzipped, true
	}
	return "", false, false
}

const (
	decompress = "decompress it first, or pipe it in"
	convert    = "save the edges as CSV, Parquet or .npy"
	orText     = convert + ", or pass ‹format=text› if it is a table"
)

// foreign lists how the files start that are not read, with what to do about each. The patterns see each byte as the
// character of its number. Those of text apply only if no format was asked for.
var foreign = []struct {
	start        *regexp.Regexp
	name, advice string
}{
	{regexp.MustCompile(`^(\x1f\x8b|\x28\xb5\x2f\xfd)`), "gzip or zstd inside another compression", decompress},
	{regexp.MustCompile(`^BZh.1AY&SY`), "bzip2", decompress},
	{regexp.MustCompile(`^\xfd7zXZ\x00`), "xz", decompress},
	{regexp.MustCompile(`^\x04\x22\x4d\x18`), "LZ4", decompress},
	{regexp.MustCompile(`^(7z\xbc\xaf\x27\x1c|Rar!\x1a\x07)`), "a 7z or RAR archive", "unpack it first"},
	{regexp.MustCompile(`(?s)^.{257}ustar *\x00`), "a tar archive", "unpack it first"},
	{regexp.MustCompile(`^ARROW1\x00`), "Arrow or Feather", convert},
	{regexp.MustCompile(`^\x89HDF\r\n`), "HDF5", convert},
	{regexp.MustCompile(`^MATLAB \d.\d MAT-file`), "a MATLAB file", convert},
	{regexp.MustCompile(`^SQLite format 3\x00`), "an SQLite database", convert},
	{regexp.MustCompile(`^\xd0\xcf\x11\xe0`), "an Excel .xls or other Office file", convert},
	{regexp.MustCompile(`^%PDF-`), "PDF", convert},
	{regexp.MustCompile(`^\x80([\x02\x03]|[\x04\x05]\x95)`), "a Python pickle", convert},
	{regexp.MustCompile(`^\s*((tensor|array)\(\[\[|\[\[ *\d+\.? )`), "a printed array", orText},
	{regexp.MustCompile(`(?i)^\s*<(!doctype html|html[\s>])`), "an HTML page", orText},
	{regexp.MustCompile(`^\s*<(\?xml|graphml|gexf)[\s>]`), "XML", orText},
	{regexp.MustCompile(`^(Creator .*\s+)?graph\s*\[`), "GML", orText},
	{regexp.MustCompile(`^(strict )?(di)?graph( .*)?\s*\{\s`), "Graphviz DOT", orText},
	{regexp.MustCompile(`(?i)^\*(vertices|network) `), "a Pajek network", orText},
	{regexp.MustCompile(`^(c( .*)?\s+)*p (sp|edge|col|max) \d+ \d+`), "a DIMACS graph", orText},
	{regexp.MustCompile(`^version https://git-lfs`), "a Git LFS pointer", "run git lfs pull"},
}

// detect returns the format of a file, or "" for any kind of table. It checks that against the one asked for.
func (j *job) detect(in *infile.File, name string) (found string, err error) {
	text := in.PeekText(4096)
	characters, _ := charmap.ISO8859_1.NewDecoder().Bytes(text) // every byte has one
	for _, f := range foreign {
		if (f.advice != orText || j.Format == "") && f.start.Match(characters) {
			return "", fmt.Errorf("this looks like %s, which is not supported; %s", f.name, f.advice)
		}
	}
	switch head := string(in.Head); {
	case j.Format == "" && table.Extension(name) == ".tgf":
		return "", errors.New("this looks like TGF, which is not supported; keep only the edges below its # line")
	case strings.HasPrefix(head, npy.Magic), len(head) > 1 && head == npy.Magic[:min(len(head), len(npy.Magic))]:
		found = "npy"
	case strings.HasPrefix(head, "PK\x03\x04"), strings.HasPrefix(head, "PK\x05\x06"):
		found = "npz"
	case banner.Match(text), j.Format == "" && !j.anyEnd(IDsKey) && bytes.Contains(text, []byte("%%MatrixMarket")):
		found = "mtx"
	case j.Format == "npy" || j.Format == "npz":
		return "", fmt.Errorf("‹format› is %s, but the file does not start as a .%[1]s file does", j.Format)
	case j.Format == "mtx" || j.Format == "adjacency":
		return j.Format, nil
	case j.Format == "":
		return map[string]string{".mtx": "mtx", ".adjlist": "adjacency"}[table.Extension(name)], nil
	}
	if found != "" && j.Format != "" && j.Format != found {
		return "", fmt.Errorf("‹format› is %s, but the content is %s", j.Format, found)
	}
	return found, nil
}
