package textfile

import "strings"

// A role is what a field has.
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
	roles
)

// Of several fields with one role, the first in these lists counts.
var (
	recordKeys = map[role]string{
		roleText: "text full_text source_text content sentence", roleID: "id doc_id document_id idx",
		roleSpans: "fragments spans entities ents annotations privacy_mask", roleWords: "tokens words",
		roleTags: "ner_tags ner tags", roleLabels: "labels label", roleData: "data", roleAnswer: "answer",
		roleIDs: "input_ids", roleOffsets: "offsets offset_mapping", roleMask: "attention_mask", roleWordIDs: "word_ids",
	}
	spanKeys = map[role]string{
		roleStart: "start start_offset start_position start_char begin", roleEnd: "end end_offset end_position end_char",
		roleClass: "category label entity_type entity_group labels entity tag class", roleType: "type", rolePosition: "position",
		roleQuote: "text entity_value", roleValue: "value", roleResult: "result", roleCancelled: "was_cancelled", roleAnswer: "answer",
	}
)

// A key is what a field's name means. A lower rank comes first.
type key struct {
	role role
	rank int
}

// keysOf lets a chosen name take the place of the usual ones.
func keysOf(usual, chosen map[role]string) map[string]key {
	keys := map[string]key{}
	for r, names := range usual {
		if chosen[r] != "" || r == roleLabels && chosen[roleSpans]+chosen[roleTags] != "" {
			continue
		}
		for rank, name := range strings.Fields(names) {
			keys[string(squeeze(nil, name))] = key{r, rank}
		}
	}
	for r, name := range chosen {
		if name != "" {
			keys[string(squeeze(nil, name))] = key{role: r}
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
