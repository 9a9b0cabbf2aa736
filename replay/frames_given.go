package replay

import (
	"maps"
	"slices"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/tensor"
)

// maxOverlappingBytes limits the images that one add gives by their starts. A few bytes can describe many of them.
const maxOverlappingBytes = 512 << 20

// fieldsWithFrames checks the images that are given by their starts. It returns the fields with an array for each of
// those too, which has the shape of its rows and all the frames as its data.
func (l *layout) fieldsWithFrames(rows Rows) (map[string]tensor.Array, error) {
	if len(rows.Starts) == 0 {
		return rows.Fields, nil
	}
	fields := make(map[string]tensor.Array, len(l.fields))
	maps.Copy(fields, rows.Fields)
	var bytes int64
	for _, name := range slices.Sorted(maps.Keys(rows.Starts)) {
		f, err := l.field(name)
		if err != nil {
			return nil, err
		}
		if _, twice := fields[name]; twice {
			return nil, invalid("the field %q is given both as an array and by its starts", name)
		}
		if f.DType != tensor.Uint8 || f.ragged || l.loose {
			return nil, invalid("the field %v, cannot be given by starts; those are for uint8 fields of one size, and not for rollouts", f)
		}
		starts := rows.Starts[name]
		for i, start := range starts {
			if start < 0 || start > int64(len(rows.Frames))-f.size {
				return nil, invalid("in row %d, the %d bytes of %q from %d on are not within the %d bytes of frames", i, f.size, name, start, len(rows.Frames))
			}
		}
		if bytes += int64(len(starts)) * f.size; bytes > maxOverlappingBytes {
			return nil, invalid("the images that are given by their starts pass the limit of %d MiB", maxOverlappingBytes>>20)
		}
		fields[name] = tensor.Array{DType: f.DType, Shape: append(tensor.Shape{int64(len(starts))}, f.Shape...), Data: rows.Frames}
	}
	return fields, memory.Check(bytes)
}

// withoutStarts returns the rows with an array of its own for each image that was given by its starts.
func (l *layout) withoutStarts(rows Rows) (_ Rows, err error) {
	if rows.Fields, err = l.fieldsWithFrames(rows); err != nil {
		return rows, err
	}
	for name, starts := range rows.Starts {
		a := rows.Fields[name]
		size, _ := a.Shape[1:].Bytes(a.DType)
		a.Data = make([]byte, 0, int64(len(starts))*size)
		for _, start := range starts {
			a.Data = append(a.Data, rows.Frames[start:][:size]...)
		}
		rows.Fields[name] = a
	}
	rows.Frames, rows.Starts = nil, nil
	return rows, nil
}
