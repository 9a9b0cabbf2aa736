package main

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/ladle/ladle/text/tokenizer"
)

// tokenize takes a tokenizer's file and a JSON list of texts. It encodes each once, with a cold cache.
func tokenize(_ context.Context, args []string) (map[string]float64, error) {
	file, err := os.ReadFile(args[0])
	if err != nil {
		return nil, err
	}
	t, err := tokenizer.Parse(file)
	if err != nil {
		return nil, err
	}
	var texts []string
	if file, err = os.ReadFile(args[1]); err == nil {
		err = json.Unmarshal(file, &texts)
	}
	var tokens []tokenizer.Token
	count, start := 0, time.Now()
	for i := 0; err == nil && i < len(texts); i++ {
		tokens, err = t.Encode(tokens[:0], texts[i])
		count += len(tokens)
	}
	return map[string]float64{"seconds": time.Since(start).Seconds(), "tokens": float64(count)}, err
}
