package tensorfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

const (
	maxJSONBytes = 100_000_000 // of a header, as in the safetensors library
	metadataKey  = "__metadata__"
)

var safetensorsTypes = []string{
	tensor.Bool: "BOOL", tensor.Int8: "I8", tensor.Int16: "I16", tensor.Int32: "I32", tensor.Int64: "I64",
	tensor.Uint8: "U8", tensor.Uint16: "U16", tensor.Uint32: "U32", tensor.Uint64: "U64",
	tensor.Float16: "F16", tensor.BFloat16: "BF16", tensor.Float32: "F32", tensor.Float64: "F64",
}

var safetensorsFloat8s = map[string]string{
	"F8_E4M3": "float8_e4m3fn", "F8_E4M3FNUZ": "float8_e4m3fnuz", "F8_E5M2": "float8_e5m2", "F8_E5M2FNUZ": "float8_e5m2fnuz", "F8_E8M0": "float8_e8m0fnu",
}

// A placement is one tensor in a header.
type placement struct {
	DType   string  `json:"dtype"`
	Shape   []int64 `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
	name    string
}

// headerGrowth is about how much memory each byte of a header becomes.
const headerGrowth = 8

func (f *File) listSafetensors() error {
	whole, err := f.in.Section()
	if err != nil {
		return err
	}
	size := int64(binary.LittleEndian.Uint64(f.in.Head))
	switch {
	case size > maxJSONBytes:
		return fmt.Errorf("the safetensors header takes %d bytes; the limit is %d MB", size, maxJSONBytes/1_000_000)
	case size > whole.Size()-8:
		return fmt.Errorf("%w: it ends within its header", npy.ErrTruncated)
	}
	if err := memory.Check(headerGrowth * size); err != nil {
		return err
	}
	placements, err := f.readPlacements(json.NewDecoder(io.NewSectionReader(whole, 8, size)))
	if err != nil {
		return fmt.Errorf("cannot read the safetensors header: %w", err)
	}
	f.Grouped = true
	for _, p := range placements {
		a := &array{name: p.name, shape: p.Shape, storage: &storage{size: p.Offsets[1] - p.Offsets[0]}}
		a.storage.data = io.NewSectionReader(whole, 8+size+p.Offsets[0], a.storage.size)
		a.element, a.fault = p.element()
		f.arrays = append(f.arrays, a)
	}
	return checkCover(placements, whole.Size()-8-size)
}

// readPlacements keeps the order of the header.
func (f *File) readPlacements(d *json.Decoder) (placements []placement, err error) {
	seen := map[string]bool{}
	for _, err = d.Token(); err == nil && d.More(); {
		var token json.Token
		if token, err = d.Token(); err != nil {
			break
		}
		var p placement
		p.name, _ = token.(string)
		if seen[p.name] {
			return nil, fmt.Errorf("it has %s twice", table.Quote(p.name))
		}
		seen[p.name] = true
		if p.name == metadataKey {
			err = d.Decode(&f.Metadata)
			continue
		}
		if d.Decode(&p) != nil || p.Shape == nil || len(p.Offsets) != 2 || p.Offsets[0] < 0 || p.Offsets[1] < p.Offsets[0] {
			return nil, fmt.Errorf("%s needs a dtype, a shape and two rising data_offsets", table.Quote(p.name))
		}
		placements = append(placements, p)
	}
	if err == nil {
		_, err = d.Token()
	}
	if atEnd(err) {
		err = errors.New("it is incomplete")
	}
	return placements, err
}

func (p placement) element() (element, error) {
	e := elementNamed(safetensorsFloat8s[p.DType])
	if i := slices.Index(safetensorsTypes, p.DType); i > 0 {
		e = elementNamed(tensor.DType(i).String())
	}
	if e.dtype == 0 {
		return e, fmt.Errorf("unknown dtype %s", table.Quote(p.DType))
	}
	length := p.Offsets[1] - p.Offsets[0]
	size, err := tensor.Shape(p.Shape).Bytes(e.stored())
	if err == nil && size != length {
		err = fmt.Errorf("%s %v takes %d bytes, but it is given %d", e.name, tensor.Shape(p.Shape), size, length)
	}
	return e, err
}

// checkCover requires, as the format does, that each byte of the data belongs to one tensor.
func checkCover(placements []placement, size int64) error {
	slices.SortFunc(placements, func(a, b placement) int { return slices.Compare(a.Offsets, b.Offsets) })
	var end int64
	for _, p := range placements {
		if p.Offsets[0] != end {
			return fmt.Errorf("%s starts at byte %d of the data, but the tensor before it ends at %d", table.Quote(p.name), p.Offsets[0], end)
		}
		end = p.Offsets[1]
		if end > size {
			return fmt.Errorf("%w: %s ends at byte %d of the data, which has %d", npy.ErrTruncated, table.Quote(p.name), end, size)
		}
	}
	if end < size {
		return fmt.Errorf("%d more bytes follow the last tensor", size-end)
	}
	return nil
}

// writeSafetensors keeps the members' order in the header, and puts the widest dtypes first in the data, which aligns all.
func writeSafetensors(w *output, members []entry, metadata map[string]string) error {
	laid := slices.SortedStableFunc(slices.Values(members), func(a, b entry) int { return cmp.Compare(b.rows.DType.Size(), a.rows.DType.Size()) })
	offsets := map[string][]int64{}
	var end int64
	for _, m := range laid {
		size, err := m.rows.Shape.Bytes(m.rows.DType)
		if m.name == metadataKey {
			err = errors.New("safetensors keeps that name for itself")
		}
		if err != nil {
			return explain(m.name, err)
		}
		offsets[m.name] = []int64{end, end + size}
		end += size
	}
	var fields [][]byte
	add := func(name string, value any) {
		field, _ := json.Marshal(map[string]any{name: value}) // it holds only text and integers
		fields = append(fields, field[1:len(field)-1])
	}
	if len(metadata) > 0 {
		add(metadataKey, metadata)
	}
	for _, m := range members {
		add(m.name, placement{DType: safetensorsTypes[m.rows.DType], Shape: append([]int64{}, m.rows.Shape...), Offsets: offsets[m.name]})
	}
	header := fmt.Appendf(nil, "{%s}", bytes.Join(fields, []byte(",")))
	header = append(header, "       "[:-len(header)&7]...)
	if len(header) > maxJSONBytes {
		return fmt.Errorf("the names take more than the %d MB that safetensors allows", maxJSONBytes/1_000_000)
	}
	_, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...))
	for i := 0; i < len(laid) && err == nil; i++ {
		err = w.copy(w, laid[i].rows)
	}
	return err
}
