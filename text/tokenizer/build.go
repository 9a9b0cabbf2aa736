package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const maxComponents = 32 // of each sort

// A component is a normalizer, a pre-tokenizer or a post-processor, with the settings of all.
type component struct {
	Type          string       `json:"type"`
	Normalizers   []*component `json:"normalizers"`
	PreTokenizers []*component `json:"pretokenizers"`
	Processors    []*component `json:"processors"`

	CleanText    *bool  `json:"clean_text"`
	Chinese      *bool  `json:"handle_chinese_chars"`
	StripAccents *bool  `json:"strip_accents"`
	Lowercase    *bool  `json:"lowercase"`
	StripLeft    bool   `json:"strip_left"`
	StripRight   bool   `json:"strip_right"`
	Prepend      string `json:"prepend"`
	Content      string `json:"content"`
	CharMap      []byte `json:"precompiled_charsmap"`
	Pattern      struct{ String, Regex *string }

	Replacement string `json:"replacement"`
	Scheme      string `json:"prepend_scheme"`
	AddSpace    *bool  `json:"add_prefix_space"`
	Split       *bool  `json:"split"`
	UseRegex    *bool  `json:"use_regex"`
	Individual  bool   `json:"individual_digits"`
	Behavior    string `json:"behavior"`
	Invert      bool   `json:"invert"`

	TrimOffsets *bool `json:"trim_offsets"`
	CLS, SEP    [2]json.RawMessage
	Single      []struct{ SpecialToken, Sequence *struct{ ID string } }
	Special     map[string]struct{ IDs []int32 } `json:"special_tokens"`
}

// flat lists the components of nested sequences.
func (c *component) flat() (all []*component) {
	if c == nil {
		return nil
	}
	if c.Type != "Sequence" {
		return []*component{c}
	}
	for _, inner := range slices.Concat(c.Normalizers, c.PreTokenizers, c.Processors) {
		all = append(all, inner.flat()...)
	}
	return all
}

var errUnknown = errors.New("is not supported; tokenize elsewhere, and import the ids and offsets")

func (t *Tokenizer) build(f *file) error {
	splitters := f.PreTokenizer.flat()
	byteLevel := slices.IndexFunc(splitters, func(c *component) bool { return c.Type == "ByteLevel" })
	// BERT's splitter takes all spaces alike, so they need not be made plain for it.
	anySpace := len(splitters) > 0 && splitters[0].Type == "BertPreTokenizer" && len(f.Normalizer.flat()) == 1 &&
		!slices.ContainsFunc(f.Added, func(a addedToken) bool { return a.Normalized && !a.Special })
	for _, sort := range []struct {
		name string
		all  []*component
		add  func(*component) error
	}{
		{"normalizer", f.Normalizer.flat(), func(c *component) error { return t.addNormalizer(c, !anySpace) }},
		{"pre-tokenizer", splitters, func(c *component) error {
			return t.addSplitter(c, splitters[slices.Index(splitters, c)+1:])
		}},
		{"post-processor", f.Processor.flat(), t.addProcessor},
	} {
		if len(sort.all) > maxComponents {
			return fmt.Errorf("it has %d of the sort %s; the limit is %d", len(sort.all), sort.name, maxComponents)
		}
		for _, c := range sort.all {
			if err := sort.add(c); err != nil {
				return fmt.Errorf("the %s %.40q %w", sort.name, c.Type, err)
			}
		}
	}
	if byteLevel >= 0 && f.model.merges == nil {
		return errors.New(`the pre-tokenizer "ByteLevel" is supported only with BPE`)
	}
	if byteLevel >= 0 && byteLevel < len(splitters)-1 {
		t.splitters = append(t.splitters, unspellBytes)
	}
	if err := t.addModel(f, byteLevel >= 0); err != nil {
		return err
	}
	if err := t.addVocabulary(f); err != nil {
		return err
	}
	t.leaveSpaces(f.Normalizer.flat(), splitters)
	return nil
}

// leaveSpaces saves Gemma a copy of the text. If nothing but the model sees that the last normalizer
// has written each space as spaceMark, the model can read a space as that instead.
func (t *Tokenizer) leaveSpaces(normalizers, splitters []*component) {
	if t.seams == nil || !t.seams.known[spaceRune] || t.cooked != nil || len(normalizers) == 0 {
		return
	}
	ofSpaces := func(c *component, kind string) bool {
		return c.Type == kind && orDefault(c.Pattern.String, "") == " " && !c.Invert
	}
	last := normalizers[len(normalizers)-1]
	// A Split at spaces finds none by then.
	splits := slices.ContainsFunc(splitters, func(c *component) bool { return !ofSpaces(c, "Split") })
	if splits || !ofSpaces(last, "Replace") || last.Content != spaceMark {
		return
	}
	t.normalizers, t.splitters = t.normalizers[:len(t.normalizers)-1], nil
	t.seams.readSpaceAs(spaceRune)
	b := t.model.(*bpe)
	b.ascii[' '] = b.ids[spaceMark]
}

func (t *Tokenizer) addNormalizer(c *component, plainSpaces bool) (err error) {
	add := func(wanted bool, n ...normalizer) {
		if wanted {
			t.normalizers = append(t.normalizers, n...)
		}
	}
	switch c.Type {
	case "BertNormalizer":
		lower := orDefault(c.Lowercase, true)
		add(orDefault(c.CleanText, true), cleanText(plainSpaces)...)
		add(orDefault(c.Chinese, true), padChinese)
		add(orDefault(c.StripAccents, lower), normalForm(norm.NFD, false), remove(accent))
		add(lower, lowercase)
	case "NFD", "NFC":
		add(true, normalForm(norm.NFD, c.Type == "NFC"))
	case "NFKD", "NFKC":
		add(true, normalForm(norm.NFKD, c.Type == "NFKC"))
	case "Lowercase":
		add(true, lowercase)
	case "StripAccents":
		add(true, remove(mark))
	case "Strip":
		add(true, strip(c.StripLeft, c.StripRight))
	case "Prepend":
		add(true, prepend(c.Prepend))
	case "Precompiled":
		m, err := newCharMap(c.CharMap)
		if add(err == nil, m.normalize); err != nil && len(c.CharMap) > 0 {
			return fmt.Errorf("is damaged: %w", err)
		}
	case "Replace":
		n, err := t.newReplace(c)
		add(true, n)
		return err
	default:
		return errUnknown
	}
	return nil
}

func (t *Tokenizer) newReplace(c *component) (normalizer, error) {
	if orDefault(c.Pattern.String, "") == " " {
		return replaceSpaces(c.Content), nil
	}
	p, err := t.patternOf(c)
	if err != nil {
		return nil, err
	}
	if p.empty == emptyAnywhere && c.Content != "" {
		// Python gives what is put there the offsets (0, 0), which stand for no character.
		return nil, unsupportedPattern(orDefault(c.Pattern.Regex, ""), errors.New("it can match an empty text at the start"))
	}
	return replace(p.find, c.Content), nil
}

func (t *Tokenizer) patternOf(c *component) (pattern, error) {
	if (c.Pattern.String == nil) == (c.Pattern.Regex == nil) {
		return pattern{}, errors.New("needs a String or a Regex as its pattern")
	}
	if s := orDefault(c.Pattern.String, ""); s != "" {
		return pattern{find: literal(s)}, nil
	}
	source := orDefault(c.Pattern.Regex, "")
	p, err := compile(source, t.searchTime)
	if err != nil {
		return p, unsupportedPattern(source, err)
	}
	return p, nil
}

func unsupportedPattern(source string, cause error) error {
	return fmt.Errorf("with the pattern %#.80q, where %w, %w", source, cause, errUnknown)
}

// newSplit reads a Split or a Punctuation.
func (t *Tokenizer) newSplit(c *component) (splitter, error) {
	name := cmp.Or(c.Behavior, "Isolated")
	b, ok := behaviors[name]
	switch {
	case !ok:
		return nil, fmt.Errorf("with the behavior %.40q %w", name, errUnknown)
	case c.Type == "Punctuation" && name == "Isolated":
		return byClass(punctuation, 0, punctuation), nil
	case c.Type == "Punctuation" && name == "Contiguous":
		return byClass(punctuation, 0, 0), nil
	case c.Type == "Punctuation":
		return byPattern(eachOf(punctuation), b, false), nil
	}
	p, err := t.patternOf(c)
	if p.words != nil && (name == "Isolated" || name == "Removed" && c.Invert) {
		return byWords(p.words), nil
	}
	return byPattern(p.find, b, c.Invert), err
}

// addByteLevel takes the pre-tokenizers that follow, which see each byte as the character that spells it.
func (t *Tokenizer) addByteLevel(c *component, later []*component) error {
	if orDefault(c.AddSpace, true) {
		t.splitters = append(t.splitters, addSpace)
	}
	if orDefault(c.UseRegex, true) {
		t.splitters = append(t.splitters, byWords(gptWordEnd))
	}
	onlyDigits := true
	for _, next := range later {
		if next.Type == "ByteLevel" || next.Type == "Metaspace" {
			return fmt.Errorf("before a %s %w", next.Type, errUnknown)
		}
		triples := next.Type == "Split" && orDefault(next.Pattern.Regex, "") == falconPattern && !next.Invert
		onlyDigits = onlyDigits && (next.Type == "Digits" || triples)
	}
	if len(later) > 0 {
		t.splitters = append(t.splitters, spellBytes(onlyDigits))
	}
	return nil
}

func (t *Tokenizer) addSplitter(c *component, later []*component) (err error) {
	var s splitter
	switch c.Type {
	case "BertPreTokenizer":
		s = byClass(space|punctuation, space, punctuation)
	case "WhitespaceSplit":
		s = byClass(space, space, 0)
	case "Whitespace":
		s = byClass(space|wordy, space, 0)
	case "Split", "Punctuation":
		s, err = t.newSplit(c)
	case "Digits":
		s = byClass(numeric, 0, 0)
		if c.Individual {
			s = byClass(numeric, 0, numeric)
		}
	case "ByteLevel":
		return t.addByteLevel(c, later)
	case "Metaspace":
		scheme := cmp.Or(c.Scheme, "always")
		if !orDefault(c.AddSpace, true) {
			scheme = "never"
		}
		if utf8.RuneCountInString(c.Replacement) != 1 || !slices.Contains([]string{"always", "first", "never"}, scheme) {
			return errors.New("needs one character as its replacement, and a known prepend_scheme")
		}
		s = metaspace(c.Replacement, scheme, orDefault(c.Split, true))
	default:
		return errUnknown
	}
	t.splitters = append(t.splitters, s)
	return err
}

func (t *Tokenizer) addProcessor(c *component) error {
	if (c.Type == "ByteLevel" || c.Type == "RobertaProcessing") && orDefault(c.TrimOffsets, true) {
		t.trims = append(t.trims, trim{orDefault(c.AddSpace, true)})
	}
	var sides [2][]int32
	switch c.Type {
	case "ByteLevel":
	case "BertProcessing", "RobertaProcessing":
		sides = [2][]int32{{0}, {0}}
		if json.Unmarshal(c.CLS[1], &sides[0][0]) != nil || json.Unmarshal(c.SEP[1], &sides[1][0]) != nil {
			return errors.New("lacks the ids of cls and sep")
		}
	case "TemplateProcessing":
		texts := 0
		for _, item := range c.Single {
			if item.SpecialToken == nil {
				texts++
			} else if special, ok := c.Special[item.SpecialToken.ID]; ok && len(special.IDs) <= maxComponents {
				sides[min(texts, 1)] = append(sides[min(texts, 1)], special.IDs...)
			} else {
				return fmt.Errorf("lacks the ids of %.40q", item.SpecialToken.ID)
			}
		}
		if texts != 1 {
			return errors.New("must have the text once in its template")
		}
	default:
		return errUnknown
	}
	t.before, t.after = append(sides[0], t.before...), append(t.after, sides[1]...)
	return nil
}

func (t *Tokenizer) addModel(f *file, bytewise bool) (err error) {
	m, special := f.model, map[string]bool{}
	for _, a := range f.Added {
		special[a.Content] = a.Special
	}
	var evident string
	switch {
	case m.scored:
		evident = "Unigram"
	case m.merges != nil:
		evident = "BPE"
	case m.Type != "" || m.Prefix != nil || m.MaxChars != nil:
		evident = "WordPiece"
	default:
		evident = "WordLevel"
	}
	switch kind := cmp.Or(m.Type, evident); {
	case !slices.Contains([]string{"Unigram", "BPE", "WordPiece"}, kind):
		return fmt.Errorf("the model %.40q %w", kind, errUnknown)
	case kind != evident || m.scored && m.merges != nil:
		return fmt.Errorf("the model %s has the vocabulary of another", kind)
	case m.scored:
		t.model, err = newUnigram(m, special)
	case m.merges != nil:
		t.model, err = newBPE(m, bytewise)
		if err == nil && !bytewise && !m.IgnoreMerges {
			t.seams = newSeams(m)
		}
	default:
		t.model, err = newWordPiece(m)
	}
	return err
}

func (t *Tokenizer) addVocabulary(f *file) error {
	all, e := f.model.vocabulary, &encoder{Tokenizer: t}
	e.allowSearches(0) // for all the added tokens together
	var raw, cooked []addedToken
	for _, a := range f.Added {
		all = append(all, entry{text: a.Content, id: a.ID})
		if a.ID < 0 || a.ID > maxID || len(a.Content) > maxTokenBytes {
			return fmt.Errorf("the added token %.40q must have at most %d bytes, and an id from 0 to %d", a.Content, maxTokenBytes, maxID)
		}
		if !a.Normalized {
			raw = append(raw, a)
			continue
		}
		e.setOriginal(a.Content)
		a.Content = string(e.normalize(e.original).text)
		if e.err != nil {
			return fmt.Errorf("an added token: %w", e.err)
		}
		cooked = append(cooked, a)
	}
	t.raw, t.cooked = newAddedTokens(raw), newAddedTokens(cooked)
	t.vocabulary = make([]string, 1+slices.MaxFunc(all, func(a, b entry) int { return cmp.Compare(a.id, b.id) }).id)
	if t.trims != nil {
		t.blanks = make([][2]uint16, len(t.vocabulary))
	}
	for _, one := range all {
		t.vocabulary[one.id] = one.text
		if t.trims != nil {
			t.blanks[one.id] = blanksOf(one.text)
		}
		if one.text == "[PAD]" || one.text == "<pad>" || one.text == "<|pad|>" {
			t.pad = one.id
		}
	}
	t.pad = orDefault(f.Padding.ID, t.pad)
	if slices.Min(slices.Concat(t.before, t.after, []int32{t.pad})) < 0 {
		return errors.New("a special token has a negative id")
	}
	return nil
}
