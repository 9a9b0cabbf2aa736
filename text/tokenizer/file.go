package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/jsonrec"
)

// maxTokenBytes bounds a token, and so the work at each byte of a text.
const maxTokenBytes = 4096

// fileGrowth is about how many times its size a file takes in memory while it is read.
const fileGrowth = 16

// A file is a tokenizer.json.
type file struct {
	Added        []addedToken `json:"added_tokens"`
	Normalizer   *component   `json:"normalizer"`
	PreTokenizer *component   `json:"pre_tokenizer"`
	Processor    *component   `json:"post_processor"`
	Padding      struct {
		ID *int32 `json:"pad_id"`
	} `json:"padding"`
	model *modelFile
}

type modelFile struct {
	Type         string   `json:"type"`
	Unknown      *string  `json:"unk_token"`
	UnknownID    *int32   `json:"unk_id"`
	Prefix       *string  `json:"continuing_subword_prefix"`
	Suffix       string   `json:"end_of_word_suffix"`
	MaxChars     *int     `json:"max_input_chars_per_word"`
	Dropout      *float64 `json:"dropout"`
	FuseUnknown  bool     `json:"fuse_unk"`
	ByteFallback bool     `json:"byte_fallback"`
	IgnoreMerges bool     `json:"ignore_merges"`

	vocabulary []entry
	scored     bool
	merges     [][2][]byte // nil if the file has none
}

type entry struct {
	text  string
	id    int32
	score float64
}

func orDefault[T any](p *T, value T) T {
	if p != nil {
		return *p
	}
	return value
}

// Parse reads the content of a tokenizer.json. It refuses a component that it does not know by its name.
func Parse(data []byte) (*Tokenizer, error) { return parse(data, maxSearchTime) }

func parse(data []byte, searchTime time.Duration) (*Tokenizer, error) {
	loadClasses()
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	switch {
	case len(data) > MaxFileBytes:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxFileBytes>>20)
	case bytes.HasPrefix(data, []byte("version https://git-lfs")):
		return nil, errors.New("this is a Git LFS pointer, not the file itself; run git lfs pull")
	}
	if err := memory.Check(fileGrowth * int64(len(data))); err != nil {
		return nil, err
	}
	f, err := readFile(data)
	if err == nil && (f.model == nil || len(f.model.vocabulary) == 0) {
		err = errors.New("it has no model with a vocabulary")
	}
	if err != nil {
		return nil, fmt.Errorf("this is not a Hugging Face tokenizer.json: %w", err)
	}
	t := &Tokenizer{source: slices.Clone(data), searchTime: searchTime}
	if err := t.build(f); err != nil {
		return nil, err
	}
	return t, nil
}

// readObject has large read the fields that it wants, and decodes the others into v.
func readObject(p *jsonrec.Parser, v any, large func(name string) bool) {
	rest := map[string]json.RawMessage{}
	for field := range p.Fields() {
		if name := string(field); !large(name) {
			if value := p.Skip(); name != "decoder" {
				rest[name] = value
			}
		}
	}
	data, err := json.Marshal(rest)
	if err == nil {
		err = json.Unmarshal(data, v)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	if err != nil {
		p.Fail(err)
	}
}

func readFile(data []byte) (*file, error) {
	f, p := new(file), new(jsonrec.Parser)
	room := min(len(data)/24, 1<<18) // about what a compact file has of each
	p.Reset(data)
	readObject(p, f, func(name string) bool {
		if name != "model" || p.Kind() != jsonrec.Object {
			return false
		}
		f.model = new(modelFile)
		readObject(p, f.model, func(name string) bool {
			switch name {
			case "vocab":
				f.model.readVocabulary(p, room)
			case "merges":
				f.model.readMerges(p, room)
			}
			return name == "vocab" || name == "merges"
		})
		return true
	})
	return f, p.End()
}

func (m *modelFile) readVocabulary(p *jsonrec.Parser, room int) {
	m.vocabulary = slices.Grow(m.vocabulary[:0], room)
	add := func(e entry, err error) {
		m.vocabulary = append(m.vocabulary, e)
		if err != nil || e.id < 0 || e.id > maxID || len(e.text) > maxTokenBytes {
			p.Fail(fmt.Errorf("the token %.40q must have at most %d bytes, an id from 0 to %d, and a finite score if any", e.text, maxTokenBytes, maxID))
		}
	}
	m.scored = p.Kind() == jsonrec.List
	if !m.scored {
		for token := range p.Fields() {
			id, err := strconv.ParseInt(string(p.Word()), 10, 32)
			add(entry{text: string(token), id: int32(id)}, err)
		}
		return
	}
	for i := range p.Items() {
		e, err := entry{id: int32(i)}, strconv.ErrSyntax
		for k := range p.Items() {
			if k == 0 {
				e.text = string(p.Text())
			} else if e.score, err = strconv.ParseFloat(string(p.Word()), 64); e.score-e.score != 0 {
				err = strconv.ErrRange
			}
		}
		add(e, err)
	}
}

func (m *modelFile) readMerges(p *jsonrec.Parser, room int) {
	m.merges = slices.Grow(m.merges[:0], room+1)
	for range p.Items() {
		var pair [2][]byte
		if p.Kind() == jsonrec.List {
			for k := range p.Items() {
				pair[min(k, 1)] = p.Text()
			}
		} else if text := p.Text(); bytes.HasPrefix(text, []byte("#version")) {
			continue
		} else {
			pair[0], pair[1], _ = bytes.Cut(text, []byte(" "))
		}
		m.merges = append(m.merges, pair)
	}
}

// byteTokens returns nil unless unknown characters are to be spelled by their bytes.
func (m *modelFile) byteTokens() *byteTokens {
	if !m.ByteFallback {
		return nil
	}
	t := (*byteTokens)(slices.Repeat([]int32{-1}, 256))
	for _, e := range m.vocabulary {
		var b byte
		if len(e.text) == 6 && e.text[0] == '<' {
			if _, err := fmt.Sscanf(e.text, "<0x%02X>", &b); err == nil {
				t[b] = e.id
			}
		}
	}
	return t
}
