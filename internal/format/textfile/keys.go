package textfile

import (
	"bytes"
	"strings"
)

// A role is what a field of a record, or of a span, holds.
type role int

const (
	roleNone role = iota
	roleText
	roleID
	roleSpans
	roleWords
	roleTags
	roleLabels // spans or tags, as its content shows
	roleData   // the text, or more fields
	roleAnswer
	roleAnnotator
	roleAnnotationID
	roleLeadTime
	rolePredictions
	roleSettings // those that an export of documents has saved
	roleChunk    // which only an export of windows has
	roleIDs
	roleOffsets
	roleMask
	roleWordIDs

	roleStart
	roleEnd
	roleClass
	rolePosition
	roleQuote
	roleValue // the quote, or more fields
	roleType  // the class, unless another field has it
	roleResult
	roleCancelled
	roleTruth
	roles
)

// Of several fields with one role, the first in these lists counts.
var (
	recordKeys = map[role]string{
		roleText: "text full_text source_text content sentence", roleID: "id doc_id document_id idx",
		roleSpans: "fragments spans entities ents annotations completions privacy_mask", roleWords: "tokens words",
		roleTags: "ner_tags ner tags", roleLabels: "labels label", roleData: "data", roleAnswer: "answer",
		roleIDs: "input_ids", roleOffsets: "offsets offset_mapping", roleMask: "attention_mask", roleWordIDs: "word_ids",
		roleAnnotator: "annotator", roleAnnotationID: "annotation_id", roleLeadTime: "lead_time", rolePredictions: "predictions",
		roleSettings: "ladle_settings", roleChunk: "chunk_id",
	}
	spanKeys = map[role]string{
		roleStart: "start start_offset start_position start_char begin", roleEnd: "end end_offset end_position end_char",
		roleClass: "category label entity_type entity_group labels entity tag class", roleType: "type", rolePosition: "position",
		roleQuote: "text entity_value", roleValue: "value", roleResult: "result", roleAnswer: "answer",
		roleAnnotator: "completed_by user", roleCancelled: "was_cancelled skipped", roleTruth: "ground_truth",
	}
	annotatorKeys = keysOf(map[role]string{roleID: "id email"}, nil)
)

// A key is what a field's name means. A lower rank comes first.
type key struct {
	role role
	rank int
	name string
}

// A field is the value that has a role, and the key that it had.
type field struct {
	value
	key
}

// fields has those of one object by role.
type fields [roles]field

// set keeps the value of the lowest rank that is not empty.
func (f *fields) set(k key, v value) {
	if k.role == roleSpans && v.kind() == '{' && !bytes.ContainsAny(v, "0123456789") {
		v = value("{}") // spaCy's groups, all empty
	}
	if old := &f[k.role]; old.value == nil || !v.isEmpty() && (old.isEmpty() || k.rank < old.rank) {
		*old = field{v, k}
	}
}

// gather adds the fields of an object.
func (p *parser) gather(f *fields, object value, keys map[string]key, what string) {
	for k, v := range p.members(object, keys, what) {
		f.set(k, v)
	}
}

// keysOf lets a chosen name take the place of the usual ones.
func keysOf(usual, chosen map[role]string) map[string]key {
	keys := map[string]key{}
	for r, names := range usual {
		if chosen[r] != "" || r == roleLabels && chosen[roleSpans]+chosen[roleTags] != "" {
			continue
		}
		for rank, name := range strings.Fields(names) {
			keys[string(squeeze(nil, name))] = key{r, rank, name}
		}
	}
	for r, name := range chosen {
		if name != "" {
			keys[string(squeeze(nil, name))] = key{role: r, name: name}
		}
	}
	return keys
}

// squeeze makes start_offset, startOffset and "Start offset" alike.
func squeeze[T string | []byte](dst []byte, name T) []byte {
	for i := range len(name) {
		switch b := name[i]; {
		case b >= 'A' && b <= 'Z':
			dst = append(dst, b+'a'-'A')
		case b != '_' && b != ' ' && b != '-':
			dst = append(dst, b)
		}
	}
	return dst
}

func lookUp[T string | []byte](keys map[string]key, name T) key {
	var buf [32]byte
	return keys[string(squeeze(buf[:0], name))]
}
