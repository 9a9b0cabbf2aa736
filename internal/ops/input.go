package ops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/tensorfile"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/tensor"
)

// An Input is a user's file, which is opened only when it is needed, or several that [Joined] has made one.
type Input struct {
	Name string
	Open func() (r io.Reader, release func(), err error)
	// Partitions are columns that the file lacks, since all its rows have one value in them.
	Partitions []infile.Partition

	arrays *inlineArrays // set if it came as arrays in a request
	files  []Input       // set if it is joined
}

// Joined makes one input of some files, whose rows follow each other. Messages call the whole by name.
func Joined(name string, files []Input) Input {
	return Input{Name: name, files: files, Open: func() (io.Reader, func(), error) {
		if len(files) != 1 {
			return nil, nil, invalid("%s is %d files, but only one can be read here", name, len(files))
		}
		return files[0].open()
	}}
}

// filesOf replaces each joined input with its files.
func filesOf(inputs ...Input) (files []Input) {
	for _, in := range inputs {
		if in.files == nil {
			files = append(files, in)
		}
		files = append(files, in.files...)
	}
	return files
}

func (in Input) open() (r io.Reader, release func(), err error) {
	if in.Open == nil {
		return nil, func() {}, invalid("the request lacks an input")
	}
	return in.Open()
}

// Parts carries the inputs of one request, as the User of a wire.Encoder or wire.Decoder.
type Parts struct {
	// Add names an input that the service may ask for.
	Add func(Input) string
	// Open gives one that the client has named.
	Open func(part string) (io.Reader, error)
	// Named, unless nil, collects the parts that a request names.
	Named *[]string
}

// MarshalWire implements wire.Marshaler.
func (in Input) MarshalWire(e *wire.Encoder) any {
	if in.Open == nil {
		return (*struct{})(nil)
	}
	if in.files != nil {
		return wire.Object{{Key: "name", Value: in.Name}, {Key: "files", Value: in.files}}
	}
	sent := wire.Object{{Key: "name", Value: in.Name}, {Key: "part", Value: e.User.(Parts).Add(in)}}
	if in.Partitions != nil {
		sent = append(sent, wire.Object{{Key: "partitions", Value: in.Partitions}}...)
	}
	return sent
}

// UnmarshalWire implements wire.Unmarshaler. A name is only for messages and for its ending: nothing opens it.
func (in *Input) UnmarshalWire(d *wire.Decoder) {
	var given struct {
		Name     string
		Text     *string
		Bytes    []byte
		JSON     wire.JSON
		Part     string
		Array    *GivenArray
		Arrays   *namedArrays
		Metadata map[string]string

		Files      []Input
		Partitions []infile.Partition
	}
	if k := d.Kind(); k == wire.List || k == wire.Extension {
		d.Decode(&given.Array)
	} else if k == wire.Map {
		d.Decode(&given)
	}
	*in = Input{Name: cmp.Or(given.Name, given.Part, "the input"), Partitions: given.Partitions}
	var open func() (io.Reader, error)
	ways := 0
	way := func(given bool, fn func() (io.Reader, error)) {
		if given {
			ways, open = ways+1, fn
		}
	}
	parts, _ := d.User.(Parts)
	if given.Part != "" && parts.Named != nil {
		*parts.Named = append(*parts.Named, given.Part)
	}
	way(given.Text != nil, func() (io.Reader, error) { return strings.NewReader(*given.Text), nil })
	way(given.JSON != "", func() (io.Reader, error) { return strings.NewReader(string(given.JSON)), nil })
	way(given.Bytes != nil, func() (io.Reader, error) { return bytes.NewReader(given.Bytes), nil })
	way(given.Part != "" && parts.Open != nil, func() (io.Reader, error) { return parts.Open(given.Part) })
	way(given.Array != nil, func() (io.Reader, error) { return npyOf(given.Array.Array) })
	way(given.Arrays != nil, func() (io.Reader, error) { return nil, invalid("%s cannot be several arrays", in.Name) })
	way(given.Files != nil, nil)
	switch {
	case ways != 1:
		d.Fail(errors.New("an input is an array, or an object with one of text, json, bytes, part, array, arrays and files; the service opens no path"))
	case given.Files != nil && (len(given.Files) == 0 || given.Partitions != nil):
		d.Fail(errors.New("files must list at least one input, and each of those has its own partitions"))
	case given.Files != nil:
		*in = Joined(in.Name, filesOf(given.Files...))
		return
	case given.Array != nil:
		in.arrays = &inlineArrays{all: namedArrays{{value: *given.Array}}}
	case given.Arrays != nil:
		in.arrays = &inlineArrays{all: *given.Arrays, grouped: true, metadata: given.Metadata}
	}
	in.Open = func() (io.Reader, func(), error) {
		r, err := open()
		return r, func() {}, err
	}
}

func npyOf(a tensor.Array) (io.Reader, error) {
	var file bytes.Buffer
	err := tensorfile.Write(context.Background(), &file, "npy", tensorfile.Content{Members: []tensor.Member{{Source: a}}})
	return &file, err
}

// A GivenArray is an array in a request.
type GivenArray struct {
	tensor.Array
	loose bool // it came as nested lists, so it is converted to whatever dtype is needed
}

// MarshalWire implements wire.Marshaler.
func (a GivenArray) MarshalWire(*wire.Encoder) any { return a.Array }

// UnmarshalWire implements wire.Unmarshaler.
func (a *GivenArray) UnmarshalWire(d *wire.Decoder) { a.Array, a.loose = d.Array() }

// MarshalWire implements wire.Marshaler.
func (a Array) MarshalWire(*wire.Encoder) any { return a.Array }

// UnmarshalWire implements wire.Unmarshaler.
func (a *Array) UnmarshalWire(d *wire.Decoder) { a.Array, _ = d.Array() }

// namedArrays keep the order that they were given in.
type namedArrays []struct {
	name  string
	value GivenArray
}

func (n *namedArrays) UnmarshalWire(d *wire.Decoder) {
	d.Fields(func(key []byte) {
		*n = append(*n, namedArrays{{name: string(key)}}...)
		d.Decode(&(*n)[len(*n)-1].value)
		if len(*n) > 1<<18 {
			d.Fail(errors.New("there are too many arrays"))
		}
	})
}

type inlineArrays struct {
	all      namedArrays
	grouped  bool
	metadata map[string]string
}

// content returns the arrays as if they were a file's. Those that came as nested lists are converted to the dtype
// loose, unless that is zero.
func (a *inlineArrays) content(key string, loose tensor.DType) (c tensorfile.Content) {
	for _, one := range a.all {
		s := one.value.Stream()
		if one.value.loose && loose != 0 {
			s = s.Cast(loose)
		}
		if key == "" || key == one.name {
			c.Members = append(c.Members, tensor.Member{Name: one.name, Source: s})
		}
	}
	c.Grouped = a.grouped && key == ""
	c.Metadata = a.metadata
	return c
}
