package main

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// An input writes a file.
type input func(f *os.File) error

func (in input) write(t *testing.T, path string) {
	t.Helper()
	f, err := os.Create(path)
	if err == nil {
		defer f.Close()
		err = in(f)
	}
	if err != nil {
		t.Skip("this file system cannot hold the input:", err)
	}
}

func literal(parts ...string) input {
	return func(f *os.File) error {
		_, err := f.WriteString(strings.Join(parts, ""))
		return err
	}
}

// sparse is head, and then a hole up to size.
func sparse(head string, size int64) input {
	return func(f *os.File) error {
		if err := literal(head)(f); err != nil {
			return err
		}
		return f.Truncate(size)
	}
}

func gzipped(text string) string {
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	_, _ = io.WriteString(z, text) // to memory
	z.Close()
	return out.String()
}

// bomb inflates to head, so many MiB of unit, and tail.
func bomb(head, unit string, mebibytes int, tail string) input {
	return func(f *os.File) error {
		return literal(gzipped(head), strings.Repeat(gzipped(strings.Repeat(unit, 1<<20/len(unit))), mebibytes), gzipped(tail))(f)
	}
}

// zipped takes names and contents in turn.
func zipped(members ...string) input {
	return func(f *os.File) error {
		z := zip.NewWriter(f)
		for member := range slices.Chunk(members, 2) {
			w, err := z.CreateHeader(&zip.FileHeader{Name: member[0]})
			if err == nil {
				_, err = io.WriteString(w, member[1])
			}
			if err != nil {
				return err
			}
		}
		return z.Close()
	}
}

func le32(n uint32) string { return string(binary.LittleEndian.AppendUint32(nil, n)) }
func le64(n uint64) string { return string(binary.LittleEndian.AppendUint64(nil, n)) }

func npyHead(dtype, shape string) string {
	dict := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }\n", dtype, shape)
	return "\x93NUMPY\x02\x00" + le32(uint32(len(dict))) + dict
}

// zeros is a .npy with size bytes of data.
func zeros(dtype, shape string, size int64) input {
	return sparse(npyHead(dtype, shape), int64(len(npyHead(dtype, shape)))+size)
}

// series joins n copies of format, each with its number.
func series(n int, format, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

// numbered is a series of lines.
func numbered(n int, format string) input {
	return func(f *os.File) error { return literal(series(n, format, "\n"))(f) }
}

// repeated is head, n times unit, and tail.
func repeated(head, unit string, n int, tail string) input {
	return func(f *os.File) error { return literal(head, strings.Repeat(unit, n), tail)(f) }
}

// pickled is a .pt whose pickle is head, n times unit, and tail.
func pickled(head, unit string, n int, tail string) input {
	return func(f *os.File) error { return zipped("a/data.pkl", "\x80\x04"+head+strings.Repeat(unit, n)+tail)(f) }
}

// tinyTensors is a safetensors file with n tensors of one byte. The format gives a tensor its name from its number.
func tinyTensors(n int, format string) input {
	return func(f *os.File) error {
		entries := make([]string, n)
		for i := range entries {
			entries[i] = fmt.Sprintf(`"`+format+`":{"dtype":"U8","shape":[1],"data_offsets":[%d,%d]}`, i, i, i+1)
		}
		header := "{" + strings.Join(entries, ",") + "}"
		return literal(le64(uint64(len(header))), header, strings.Repeat("x", n))(f)
	}
}

// hugeDirectory is a zip whose directory passes 32 MiB.
func hugeDirectory(f *os.File) error {
	var members []string
	for i := range 520 {
		members = append(members, fmt.Sprint(strings.Repeat("x", 65000), i, ".npy"), "")
	}
	return zipped(members...)(f)
}

// ogbFolder replaces the file with an OGB data set with so many node types and relations.
func ogbFolder(types, relations int) input {
	return func(f *os.File) error {
		return errors.Join(os.Remove(f.Name()), os.CopyFS(f.Name(), fstest.MapFS{
			"raw/num-node-dict.csv":     {Data: []byte(series(types, "t%d", ",") + "\n1" + strings.Repeat(",1", types-1) + "\n")},
			"raw/triplet-type-list.csv": {Data: []byte(series(relations, "t0,r%d,t0\n", ""))},
		}))
	}
}

// oneTable is a folder with a table in CSV, and its entry in the schema.
func oneTable(schema string, csv ...string) input {
	return func(f *os.File) error {
		return errors.Join(os.Remove(f.Name()), os.CopyFS(f.Name(), fstest.MapFS{
			"schema.yaml": {Data: []byte("t: " + schema)},
			"t.csv":       {Data: []byte(strings.Join(csv, "") + "\n")},
		}))
	}
}
