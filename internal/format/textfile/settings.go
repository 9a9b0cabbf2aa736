package textfile

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/text"
	"github.com/ladle/ladle/text/tokenizer"
)

// This file has what an input says about the dataset to be made of it: the settings that an export has saved, or the
// names of its numbered tags.

// settingsKey is where a Parquet file's metadata has the saved settings. In other tables they are a field of the first
// record. They are JSON within a string, which every tool passes on unchanged.
const settingsKey = "ladle.settings"

type savedSettings struct {
	settings
	DefaultOverlap bool `json:"default_overlap,omitempty"`
	// Tokenizer is the digest of the one that the dataset had, or empty if the records have their tokens.
	Tokenizer string `json:"tokenizer_sha256,omitempty"`
}

// settings is a text.Settings, with the names that it has in JSON.
type settings struct {
	MaxLength        int      `json:"max_length"`
	Overlap          int      `json:"overlap"`
	OverlapFrequency int      `json:"overlap_frequency,omitempty"`
	BILOU            bool     `json:"bilou,omitempty"`
	FirstPiece       bool     `json:"first_piece,omitempty"`
	Ignore           []string `json:"ignore,omitempty"`
	MaskIgnored      bool     `json:"mask_ignored,omitempty"`
	Labels           []string `json:"labels"`
	PadID            int32    `json:"pad_id"`
}

func saveSettings(d *text.Dataset) (savedSettings, error) {
	source, err := d.TokenizerJSON()
	s := d.Suggestion()
	return savedSettings{settings(s.Settings), s.DefaultOverlap, digest(source)}, err
}

func digest(tokenizerFile []byte) string {
	if len(tokenizerFile) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(tokenizerFile))
}

func (s savedSettings) String() string {
	data, _ := json.Marshal(s) // numbers and strings cannot fail
	return string(data)
}

// learnColumns notes what the metadata of a Parquet file says.
func (r *Reader) learnColumns(t *table.Table) error {
	if t.File == nil {
		return nil
	}
	var tags key
	for _, column := range t.Schema {
		k := lookUp(r.record, column.Name)
		isFirst := tags.role == roleNone || k.role < tags.role || k.role == tags.role && k.rank < tags.rank
		if (k.role == roleTags || k.role == roleLabels) && column.Depth == 1 && column.Classes != nil && isFirst {
			tags = k
			r.classLabel = column.Classes
		}
	}
	return r.learnSettings(t.File.Metadata[settingsKey])
}

// learnRecord notes the settings in the first record of a file. It leaves any fault of the record itself to Parse.
func (r *Reader) learnRecord(raw value) error {
	p := parser{Reader: r}
	var f fields
	var names []string
	for k, v := range p.members(raw, r.record, "") {
		f.set(k, v)
		names = append(names, k.name)
	}
	if r.namesWindows(names) {
		return errWindows
	}
	return r.learnSettings(p.word(f[roleSettings].value, ""))
}

// learnSettings keeps the first that it is given.
func (r *Reader) learnSettings(saved string) error {
	if saved == "" || r.saved != nil {
		return nil
	}
	var s savedSettings
	if err := json.Unmarshal([]byte(saved), &s); err != nil {
		return fmt.Errorf("the settings that its export saved cannot be read: %w", err)
	}
	r.saved = &s
	return nil
}

// Suggestion returns the settings that the input has brought, or nil, once its first record has been read. t is the
// import's tokenizer, and may be nil. Numbered tags suggest their numbers as the ids of their labels.
func (r *Reader) Suggestion(t *tokenizer.Tokenizer) *text.Suggestion {
	if r.saved != nil {
		s := text.Suggestion{Settings: text.Settings(r.saved.settings), DefaultOverlap: r.saved.DefaultOverlap}
		if t != nil && digest(t.JSON()) != r.saved.Tokenizer {
			s.PadID = 0 // it is an id in another vocabulary
		}
		return &s
	}
	names := r.classLabel
	if names == nil {
		names = r.opts.TagNames
	}
	if len(names) == 0 {
		return nil
	}
	return &text.Suggestion{Settings: text.Settings{Labels: names}, LabelsOnly: true}
}

// HasSettings reports whether Parse has met saved settings. In a file that was shuffled or joined to another, they
// come too late for Suggestion.
func (r *Reader) HasSettings() bool { return r.hasSettings.Load() }
