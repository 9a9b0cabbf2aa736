package ops

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/ladle/ladle/internal/base/errs"
)

// An Operation turns one request into one reply.
type Operation[Request, Reply any] func(context.Context, *Call, Request) (*Reply, error)

// Run runs an operation for a front end. The error and the notes that it returns mark the options
// that would help, and the request's own text in them cannot be taken for such a mark.
func Run[Request, Reply any](ctx context.Context, call *Call, op Operation[Request, Reply], request Request) (*Reply, error) {
	reply, err := op(ctx, call, request)
	if err != nil {
		return reply, explain(call, request, err)
	}
	if hasMessages(reply) {
		reply = quoteInNotes(call, request, reply)
	}
	return reply, nil
}

func explain(call *Call, request any, err error) error {
	message := errs.Marked(err) + adviceFor(request, err)
	return errs.WithMessage(err, errs.QuoteNames(message, ownTexts(call, request)))
}

func quoteInNotes[Reply any](call *Call, request any, reply *Reply) *Reply {
	own := ownTexts(call, request)
	edited, _ := EditNotes(reply, func(note string) string { return errs.QuoteNames(note, own) }).(*Reply)
	return edited
}

// ownTexts lists the user's own words that a message may repeat without quotes, such as the names of files.
func ownTexts(call *Call, request any) []string {
	return appendTexts([]string{call.DB.Path()}, reflect.ValueOf(request))
}

func appendTexts(texts []string, v reflect.Value) []string {
	switch v.Kind() {
	case reflect.String:
		if errs.NeedsQuotes(v.String()) {
			texts = append(texts, v.String())
		}
	case reflect.Pointer:
		texts = appendTexts(texts, v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			texts = appendTexts(texts, v.Field(i))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			texts = appendTexts(appendTexts(texts, key), value)
		}
	case reflect.Slice:
		if isNumber := v.Type().Elem().Kind() <= reflect.Complex128; isNumber {
			break
		}
		for i := range v.Len() {
			texts = appendTexts(texts, v.Index(i))
		}
	}
	return texts
}

// requestKeys has the options whose key in a request is not their name.
var requestKeys = map[string]string{
	"num_nodes":   "count",
	"node_time":   "times",
	"link_type":   "links.type",
	"exclude_in":  "links.exclude_in",
	"text_field":  "reading.text",
	"id_field":    "reading.id",
	"spans_field": "reading.spans",
	"words_field": "reading.words",
	"tags_field":  "reading.tags",
	"start_field": "reading.start",
	"end_field":   "reading.end",
	"class_field": "reading.class",
	"tag_names":   "reading.tag_names",
	"annotator":   "reading.annotator",
	"seed_times":  "times",
}

// inRequest returns an option under the key that it has in a request.
func inRequest(o errs.Option) errs.Option {
	o.Key = cmp.Or(requestKeys[o.Key], o.Key)
	return o
}

// AsRequestKey words an option for those who write requests themselves.
func AsRequestKey(o errs.Option) string { return inRequest(o).Plain() }

// notesOf returns the notes of a reply, which is a struct or a pointer to one.
func notesOf(reply any) []string {
	v := reflect.Indirect(reflect.ValueOf(reply))
	if v.Kind() != reflect.Struct {
		return nil
	}
	index := notesIndex(v.Type())
	if index == nil {
		return nil
	}
	notes, _ := reflect.TypeAssert[[]string](v.FieldByIndex(index))
	return notes
}

// notesIndexes remembers where each type of reply has its notes, since every call asks.
var notesIndexes sync.Map

func notesIndex(t reflect.Type) []int {
	known, ok := notesIndexes.Load(t)
	if !ok {
		field, _ := t.FieldByName("Notes")
		known, _ = notesIndexes.LoadOrStore(t, field.Index)
	}
	index, _ := known.([]int)
	return index
}

func hasMessages(reply any) bool {
	text, isText := reply.(*TextImportReply)
	return isText && len(text.BadRecords) > 0 || len(notesOf(reply)) > 0
}

// EditNotes returns a reply in which edit has been applied to each note, and to the message of
// each bad record. It changes a copy, since the service keeps replies for calls that are resent.
func EditNotes(reply any, edit func(string) string) any {
	if !hasMessages(reply) {
		return reply
	}
	notes := slices.Clone(notesOf(reply))
	for i, note := range notes {
		notes[i] = edit(note)
	}
	original := reflect.Indirect(reflect.ValueOf(reply))
	edited := reflect.New(original.Type())
	edited.Elem().Set(original)
	edited.Elem().FieldByName("Notes").Set(reflect.ValueOf(notes))

	if text, ok := edited.Interface().(*TextImportReply); ok {
		text.BadRecords = slices.Clone(text.BadRecords)
		for i, bad := range text.BadRecords {
			text.BadRecords[i].Message = edit(bad.Message)
		}
	}
	return edited.Interface()
}
