package main

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// gzipFiles is the script command "gzip FILE...". It replaces each with FILE.gz.
func gzipFiles(ts *testscript.TestScript, _ bool, files []string) {
	for _, file := range files {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write([]byte(ts.ReadFile(file)))
		ts.Check(errors.Join(err, w.Close()))
		ts.Check(os.WriteFile(ts.MkAbs(file+".gz"), packed.Bytes(), 0o600))
		ts.Check(os.Remove(ts.MkAbs(file)))
	}
}

var npyHeader = regexp.MustCompile(`'descr': '(.*?)'.*'shape': (\(.*?\))`)

// printArrays is the script command "npz FILE". It prints the name, type and shape
// of each array, and the values of those of integers.
func printArrays(ts *testscript.TestScript, _ bool, args []string) {
	archive, err := zip.OpenReader(ts.MkAbs(args[0]))
	ts.Check(err)
	defer archive.Close()
	for _, file := range archive.File {
		content, err := fs.ReadFile(archive, file.Name)
		ts.Check(err)
		end := 10 + int(binary.LittleEndian.Uint16(content[8:]))
		header := npyHeader.FindStringSubmatch(string(content[10:end]))
		line := []any{strings.TrimSuffix(file.Name, ".npy"), header[1], header[2]}
		if header[1] == "<i8" || header[1] == "<u8" {
			values := make([]int64, len(content[end:])/8)
			_, err = binary.Decode(content[end:], binary.LittleEndian, values)
			ts.Check(err)
			line = append(line, values)
		}
		fmt.Fprintln(ts.Stdout(), line...)
	}
}
