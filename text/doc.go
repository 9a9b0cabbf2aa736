// Package text turns annotated text into labelled training windows, and serves them in batches.
//
// [Import] takes records that have character spans, or words with tags. It stores their windows
// with the source text, the tokenizer and the label map. A [Dataset] reads one version of them,
// and turns predicted labels back into spans. [Update] and [Delete] change documents by id.
//
// The easiest ways to get hurt:
//   - Offsets are in code points, as in Python, and not in bytes, as in Go. See [Options.Unit].
//   - A document keeps its id, but its number and those of its windows change with the documents before it.
//   - Two transactions that write to one dataset conflict.
package text
