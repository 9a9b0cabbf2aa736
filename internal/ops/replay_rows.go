package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/tensor"
)

// The arrays of a buffer's file that are not fields. The last three follow a field's name.
const (
	priorityArray = "priority"
	idsArray      = "ids"
	offsetsSuffix = ".offsets"
	groupsSuffix  = ".groups"
	filledSuffix  = ".filled"
)

// ReplayRows are the values of some rows in a request.
type ReplayRows struct {
	Rows    map[string]GivenArray
	Offsets map[string][]int64 // for the fields of any length; without them such a field has one row
	Texts   map[string][]string
	Cast    bool // convert each array to its field's dtype
}

func (req *ReplayRows) rows(buf *replay.Buffer) (rows replay.Rows, bytes int, err error) {
	rows = replay.Rows{Fields: make(map[string]tensor.Array, len(req.Rows)), Offsets: req.Offsets}
	converts := req.Cast
	for name, a := range req.Rows {
		rows.Fields[name] = a.Array
		bytes += len(a.Data)
		converts = converts || a.loose
	}
	if len(req.Texts) > 0 {
		rows.Offsets = make(map[string][]int64, len(req.Offsets)+len(req.Texts))
		maps.Copy(rows.Offsets, req.Offsets)
	}
	for name, texts := range req.Texts {
		if _, twice := rows.Fields[name]; twice {
			return rows, 0, invalid("the field %.80q is given both as an array and as text", name)
		}
		rows.Fields[name], rows.Offsets[name] = joinTexts(texts)
		bytes += len(rows.Fields[name].Data)
	}
	if !converts {
		return rows, bytes, nil
	}
	spec, err := buf.Spec()
	for _, f := range spec.Fields {
		if a, ok := req.Rows[f.Name]; ok && (a.loose || req.Cast) {
			if rows.Fields[f.Name], err = a.Cast(f.DType); err != nil {
				return rows, 0, fmt.Errorf("the field %q: %w", f.Name, err)
			}
		}
	}
	return rows, bytes, err
}

// joinTexts puts texts end to end, as a buffer takes them.
func joinTexts(texts []string) (bytes tensor.Array, offsets []int64) {
	offsets = make([]int64, 1, len(texts)+1)
	for i, text := range texts {
		offsets = append(offsets, offsets[i]+int64(len(text)))
	}
	return tensor.Of([]byte(strings.Join(texts, ""))), offsets
}

func splitText(bytes []byte, offsets []int64) []string {
	all, texts := string(bytes), make([]string, len(offsets)-1)
	for i := range texts {
		texts[i] = all[offsets[i]:offsets[i+1]]
	}
	return texts
}

// streamsOf takes the arrays of a file as a buffer's rows.
func streamsOf(spec replay.Spec, members []tensor.Member, cast bool) (rows replay.Streams, err error) {
	rows = replay.Streams{Fields: map[string]tensor.Source{}, Offsets: map[string][]int64{}, Filled: map[string][]bool{}}
	for _, m := range members {
		rows.Fields[m.Name] = m.Source
	}
	rows.Priorities = rows.Fields[priorityArray]
	delete(rows.Fields, priorityArray)
	delete(rows.Fields, idsArray)
	take := func(name string) tensor.Source {
		src := rows.Fields[name]
		if slices.ContainsFunc(spec.Fields, func(f replay.Field) bool { return f.Name == name }) {
			return nil
		}
		delete(rows.Fields, name)
		return src
	}
	for _, f := range spec.Fields {
		if src := take(f.Name + offsetsSuffix); src != nil {
			if rows.Offsets[f.Name], err = valuesOf[int64](src, tensor.Int64); err != nil {
				return rows, fmt.Errorf("the offsets of the field %q: %w", f.Name, err)
			}
		}
		if src := take(f.Name + filledSuffix); src != nil {
			if rows.Filled[f.Name], err = valuesOf[bool](src, tensor.Bool); err != nil {
				return rows, fmt.Errorf("the flags of the field %q: %w", f.Name, err)
			}
		}
		if src := take(f.Name + groupsSuffix); src != nil && isGroupOf(spec, f.Name) {
			if rows.Groups, err = valuesOf[int64](src, tensor.Int64); err != nil {
				return rows, fmt.Errorf("the groups of the field %q: %w", f.Name, err)
			}
		}
		if src := rows.Fields[f.Name]; src != nil && cast {
			rows.Fields[f.Name] = src.Stream().Cast(f.DType)
		}
	}
	return rows, nil
}

func isGroupOf(spec replay.Spec, field string) bool {
	return spec.Rollouts != nil && spec.Rollouts.Group == field
}

func valuesOf[T int64 | bool](src tensor.Source, d tensor.DType) ([]T, error) {
	a, err := tensor.ReadAll(src.Stream().Cast(d))
	if err != nil {
		return nil, err
	}
	return tensor.Values[T](a)
}

// membersOf returns the arrays that a file has for one field.
func membersOf(ctx context.Context, v *replay.View, name string) ([]tensor.Member, error) {
	values, err := v.Field(ctx, name)
	if err != nil {
		return nil, err
	}
	members := []tensor.Member{{Name: name, Source: values}}
	offsets, err := v.Offsets(name)
	if err != nil {
		return nil, err
	}
	if offsets != nil {
		members = append(members, tensor.Member{Name: name + offsetsSuffix, Source: tensor.Of(offsets)})
	}
	if isGroupOf(v.Spec(), name) {
		members = append(members, tensor.Member{Name: name + groupsSuffix, Source: tensor.Of(v.Groups())})
	}
	filled, err := v.Filled(name)
	if filled != nil {
		members = append(members, tensor.Member{Name: name + filledSuffix, Source: tensor.Of(filled)})
	}
	return members, err
}
