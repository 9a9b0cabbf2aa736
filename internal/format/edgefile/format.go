package edgefile

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/npy"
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
	convert    = "save the edges as CSV or .npy"
)

// foreignBinary lists the signatures of files that are not read, with what to do about each.
var foreignBinary = []struct {
	offset              int
	magic, name, advice string
}{
	{0, "\x1f\x8b", "gzip inside another compression", decompress},
	{0, "\x28\xb5\x2f\xfd", "zstd inside another compression", decompress},
	{4, "1AY&SY", "bzip2", decompress},
	{0, "\xfd7zXZ\x00", "xz", decompress},
	{0, "\x04\x22\x4d\x18", "LZ4", decompress},
	{0, "7z\xbc\xaf\x27\x1c", "a 7z archive", "unpack it first"},
	{0, "Rar!\x1a\x07", "a RAR archive", "unpack it first"},
	{257, "ustar\x00", "a tar archive", "unpack it first"},
	{257, "ustar  \x00", "a tar archive", "unpack it first"},
	{0, "PAR1\x15", "Parquet", convert},
	{0, "ARROW1\x00", "Arrow or Feather", convert},
	{0, "\x89HDF\r\n", "HDF5", convert},
	{0, "MATLAB 5.0 MAT-file", "a MATLAB file", convert},
	{0, "MATLAB 7.3 MAT-file", "a MATLAB file", convert},
	{0, "SQLite format 3\x00", "an SQLite database", convert},
	{0, "\xd0\xcf\x11\xe0", "an Excel .xls or other Office file", convert},
	{0, "%PDF-", "PDF", convert},
	{0, "\x80\x02", "a Python pickle", convert},
	{0, "\x80\x03", "a Python pickle", convert},
	{0, "\x80\x04\x95", "a Python pickle", convert},
	{0, "\x80\x05\x95", "a Python pickle", convert},
}

// foreignText lists the openings of text files that would be misread as tables.
var foreignText = []struct {
	opening *regexp.Regexp
	name    string
}{
	{regexp.MustCompile(`^\s*(\{\s*["}]|(\[\s*)+(["{\]]|-?\d+\s*,))`), "JSON"},
	{regexp.MustCompile(`^\s*((tensor|array)\(\[\[|\[\[ *\d+\.? )`), "a printed array"},
	{regexp.MustCompile(`(?i)^\s*<(!doctype html|html[\s>])`), "an HTML page"},
	{regexp.MustCompile(`^\s*<(\?xml|graphml|gexf)[\s>]`), "XML"},
	{regexp.MustCompile(`^(Creator .*\s+)?graph\s*\[`), "GML"},
	{regexp.MustCompile(`^(strict )?(di)?graph( .*)?\s*\{\s`), "Graphviz DOT"},
	{regexp.MustCompile(`(?i)^\*(vertices|network) `), "a Pajek network"},
	{regexp.MustCompile(`^(c( .*)?\s+)*p (sp|edge|col|max) \d+ \d+`), "a DIMACS graph"},
	{regexp.MustCompile(`^version https://git-lfs`), "a Git LFS pointer"},
}

// sniff returns "npy", "npz" or, for any kind of text, "". It checks that against the format asked for.
func sniff(head []byte, asked string) (string, error) {
	for _, f := range foreignBinary {
		if bytes.HasPrefix(head[min(f.offset, len(head)):], []byte(f.magic)) {
			return "", fmt.Errorf("this is %s, which is not supported; %s", f.name, f.advice)
		}
	}
	found := ""
	switch {
	case bytes.HasPrefix(head, []byte(npy.Magic[:2])) && bytes.HasPrefix([]byte(npy.Magic), head[:min(len(head), len(npy.Magic))]):
		found = "npy"
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("PK\x05\x06")):
		found = "npz"
	}
	switch {
	case found != "" && asked != "" && asked != found:
		return "", fmt.Errorf("‹format› is %s, but the content is %s", asked, found)
	case found == "" && (asked == "npy" || asked == "npz"):
		return "", fmt.Errorf("‹format› is %s, but the file does not start as a .%[1]s file does", asked)
	}
	return found, nil
}

func refuseForeignText(text []byte) error {
	for _, f := range foreignText {
		if f.opening.Match(text[:min(len(text), infile.HeadBytes)]) {
			return fmt.Errorf("this looks like %s, which is not supported; %s, or pass ‹format=text› if it is a table", f.name, convert)
		}
	}
	return nil
}
