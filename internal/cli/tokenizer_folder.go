package cli

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/ladle/ladle/internal/remote"
)

// maxTokenizerBytes is the most that the import would read.
const maxTokenizerBytes = 64 << 20

// tokenizerIn returns the path of a model's tokenizer.json. The library transformers lets two keys of the folder's
// tokenizer_config.json overrule that file, so a folder in which they disagree stands for two tokenizers.
func (e *env) tokenizerIn(folder string) (string, error) {
	path, configPath := remote.Join(folder, "tokenizer.json"), remote.Join(folder, "tokenizer_config.json")
	if _, missing := e.files().Stat(configPath); missing != nil {
		return path, nil //nolint:nilerr // there is nothing to disagree with
	}
	var config struct {
		Lowercase   *bool `json:"do_lower_case"`
		PrefixSpace *bool `json:"add_prefix_space"`
	}
	var file struct {
		Normalizer   struct{ Lowercase *bool }
		PreTokenizer struct {
			PrefixSpace *bool `json:"add_prefix_space"`
		} `json:"pre_tokenizer"`
	}
	if err := e.decodeFile(configPath, &config); err != nil {
		return "", err
	}
	if err := e.decodeFile(path, &file); err != nil {
		return "", err
	}
	disagree := func(a, b *bool) bool { return a != nil && b != nil && *a != *b }
	var key string
	switch {
	case disagree(config.Lowercase, file.Normalizer.Lowercase):
		key = "do_lower_case"
	case disagree(config.PrefixSpace, file.PreTokenizer.PrefixSpace):
		key = "add_prefix_space"
	default:
		return path, nil
	}
	return "", fmt.Errorf("%s: %s contradicts tokenizer.json; import from Python to get the tokenizer of transformers, or name tokenizer.json itself", remote.Redact(configPath), key)
}

func (e *env) decodeFile(path string, into any) error {
	r, release, err := e.openInput(path)
	if err != nil {
		return err
	}
	defer release()
	if err := json.NewDecoder(io.LimitReader(r, maxTokenizerBytes)).Decode(into); err != nil {
		return fmt.Errorf("%s: %w", remote.Redact(path), err)
	}
	return nil
}
