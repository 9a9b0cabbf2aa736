package ops

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
)

// requestKeys has the options whose key in a request is not their name.
var requestKeys = map[string]string{
	"num_nodes":   "count",
	"node_time":   "times",
	"text_field":  "reading.text",
	"id_field":    "reading.id",
	"spans_field": "reading.spans",
	"words_field": "reading.words",
	"tags_field":  "reading.tags",
	"start_field": "reading.start",
	"end_field":   "reading.end",
	"class_field": "reading.class",
	"tag_names":   "reading.tag_names",
}

// inRequest returns an option under the key that it has in a request.
func inRequest(o errs.Option) errs.Option {
	o.Key = cmp.Or(requestKeys[o.Key], o.Key)
	return o
}

// AsRequestKey words an option for those who write requests themselves.
func AsRequestKey(o errs.Option) string { return inRequest(o).Plain() }

// EditNotes returns a reply in which edit has been applied to each note, and to the message of
// each bad record. It changes a copy, since the service keeps replies for calls that are resent.
func EditNotes(reply any, edit func(string) string) any {
	original := reflect.Indirect(reflect.ValueOf(reply))
	if original.Kind() != reflect.Struct || !original.FieldByName("Notes").IsValid() {
		return reply
	}
	edited := reflect.New(original.Type())
	edited.Elem().Set(original)

	field := edited.Elem().FieldByName("Notes")
	notes, _ := reflect.TypeAssert[[]string](field)
	notes = slices.Clone(notes)
	for i, note := range notes {
		notes[i] = edit(note)
	}
	field.Set(reflect.ValueOf(notes))

	if text, ok := edited.Interface().(*TextImportReply); ok {
		text.BadRecords = slices.Clone(text.BadRecords)
		for i, bad := range text.BadRecords {
			text.BadRecords[i].Message = edit(bad.Message)
		}
	}
	return edited.Interface()
}
