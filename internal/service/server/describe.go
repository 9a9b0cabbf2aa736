package server

import (
	"reflect"
	"strings"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/wire"
)

// A Listing is what GET /v1 and the command "ladle routes" give.
type Listing struct {
	Routes []ListedRoute `json:"routes"`
}

// A ListedRoute describes one route.
type ListedRoute struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	Writes  bool   `json:"writes"`
	Joins   bool   `json:"in_transaction"`
	Streams bool   `json:"streams"`
	// These list each key, followed by a colon and its type.
	Request []string `json:"request"`
	Reply   []string `json:"reply"`
}

// DescribeRoutes lists every route with its keys.
func DescribeRoutes() (all Listing) {
	for _, r := range ops.Routes() {
		all.Routes = append(all.Routes, ListedRoute{
			r.Name, r.Summary, r.Has(ops.Writes), r.Has(ops.Joins), r.Has(ops.Streams), describeFields(r.Request, 2), describeFields(r.Reply, 0),
		})
	}
	return all
}

// describeFields lists a struct's keys with their types. It expands nested objects to the given depth.
func describeFields(t reflect.Type, depth int) []string {
	all := []string{}
	for _, f := range wire.Fields(t) {
		all = append(all, f.Key+": "+describeType(f.Type, depth))
	}
	return all
}

func describeType(t reflect.Type, depth int) string {
	switch name, _, _ := strings.Cut(t.Name(), "["); name {
	case "Input":
		return "input"
	case "Array", "GivenArray", "Matrix":
		return "array"
	case "JSON", "RawMessage":
		return "value"
	case "DType", "Time":
		return "text"
	case "IntsOrTexts":
		return "[text]"
	case "IDRange":
		return "[int]"
	case "ByType":
		values, _ := t.FieldByName("Values")
		return "by name " + describeType(values.Type.Elem(), depth)
	}
	v := reflect.Zero(t)
	switch t.Kind() {
	case reflect.Pointer:
		return describeType(t.Elem(), depth)
	case reflect.Slice, reflect.Array:
		return "[" + describeType(t.Elem(), depth) + "]"
	case reflect.Map:
		return "by name " + describeType(t.Elem(), depth)
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "bool"
	case reflect.Struct, reflect.Interface:
		if depth == 0 {
			return "object"
		}
		return "{" + strings.Join(describeFields(t, depth-1), ", ") + "}"
	default:
		if v.CanFloat() {
			return "number"
		}
		return "int"
	}
}
