// Package text turns annotated text into labelled training windows, and serves them in batches.
//
// [Import] takes records that have character spans, or words with tags. It stores their windows
// with the source text, the tokenizer and the label map. A [Dataset] reads one version of them,
// and turns predicted labels back into spans.
//
// The easiest ways to get hurt:
//   - Offsets are in code points, as in Python, and not in bytes, as in Go. See [Options.Unit].
//   - Two imports derive the same label map only from the same classes. Give a validation set the
//     training set's [Settings.Labels].
//   - Two transactions that append to one dataset conflict.
package text
